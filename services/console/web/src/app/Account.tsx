import { LogOut, UserRound } from "lucide-preact";
import { useContext, useState } from "preact/hooks";
import { token } from "../lib/api";
import { useStore } from "../lib/store";
import { change, useParam } from "../lib/view";
import { Button, Form, Input } from "../ui/controls";
import { Popover } from "../ui/overlays";
import { Text } from "../ui/Text";
import { Session } from "./session";

/** Shows and changes the tenant, and signs out. */
export function Account() {
  const [session, tenant, secret] = [useContext(Session), useParam("tenant"), useStore(token)];
  const [typed, setTyped] = useState(tenant);
  const choose = () => change({ tenant: typed.trim(), line: "", context: "" });
  return (
    <Popover
      look="quiet"
      icon={UserRound}
      label="Tenant and sign-in"
      text={session?.tenants.join("|") || tenant || "default"}
    >
      {(close) => (
        <div class="form account">
          {session?.open && <p class="muted">This server has no tokens, so whoever reaches it may do anything.</p>}
          {session?.token?.id && (
            <p>
              Signed in as{" "}
              <b>
                <Text>{session.token.name || session.token.id}</Text>
              </b>{" "}
              <span class="muted">({session.token.scopes.join(", ")})</span>
            </p>
          )}
          <Form
            class="row bottom"
            onSubmit={() => {
              choose();
              close();
            }}
          >
            <Input label="Tenant" placeholder="default, or a|b" value={typed} onInput={setTyped} />
            <Button submit>Switch</Button>
          </Form>
          {secret && (
            <Button icon={LogOut} onClick={() => token.set("")}>
              Sign out
            </Button>
          )}
        </div>
      )}
    </Popover>
  );
}
