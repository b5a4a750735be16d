import { createContext } from "preact";
import { useContext } from "preact/hooks";
import type { WhoAmIResponse } from "../gen/kerf/admin/v1/token_pb";

/** Who the server takes the user for. It decides only what is offered: the server checks every call. */
export const Session = createContext<WhoAmIResponse | undefined>(undefined);

/** An operator is an admin of every tenant. */
export function useMay(right: "admin" | "operator"): boolean {
  const session = useContext(Session);
  if (session?.open) return true;
  const { scopes = [], tenant } = session?.token ?? {};
  return scopes.includes("admin") && (right === "admin" || tenant === "*");
}
