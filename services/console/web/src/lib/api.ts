// The server's APIs, called with the user's token and the view's tenant.
import { Code, ConnectError, createClient } from "@connectrpc/connect";
import { createConnectTransport } from "@connectrpc/connect-web";
import { SettingsService } from "../gen/kerf/admin/v1/settings_pb";
import { TokenService } from "../gen/kerf/admin/v1/token_pb";
import { UsageService } from "../gen/kerf/admin/v1/usage_pb";
import { ClusterService } from "../gen/kerf/cluster/v1/cluster_pb";
import { ConsoleService } from "../gen/kerf/console/v1/console_pb";
import { EditService } from "../gen/kerf/edit/v1/edit_pb";
import { RetentionService } from "../gen/kerf/edit/v1/retention_pb";
import { IngestService } from "../gen/kerf/ingest/v1/ingest_pb";
import { QueryService } from "../gen/kerf/query/v1/query_pb";
import { RulerService } from "../gen/kerf/ruler/v1/ruler_pb";
import { remembered, Store } from "./store";
import { param } from "./view";

/** The server's address, without a final slash. Pages are one folder below it. */
export const serverUrl = new URL("..", location.href).href.slice(0, -1);

export const token = remembered("token");
/** Set once the server has asked for a token, or for a better one. */
export const mustSignIn = new Store(false);

token.watch(() => mustSignIn.set(false));

export async function serverFetch(input: RequestInfo | URL, init?: RequestInit): Promise<Response> {
  const headers = new Headers(init?.headers);
  const secret = token.value;
  if (secret && !headers.has("Authorization")) headers.set("Authorization", `Bearer ${secret}`);
  if (param("tenant")) headers.set("X-Scope-OrgID", param("tenant"));
  const response = await fetch(input, { ...init, headers }).catch((cause: unknown) => {
    throw init?.signal?.aborted ? cause : new ConnectError("the server cannot be reached", Code.Unavailable);
  });
  if (response.status === 401 && secret === token.value) mustSignIn.set(true);
  return response;
}

const transport = createConnectTransport({ baseUrl: serverUrl, useBinaryFormat: true, fetch: serverFetch });

export const clusterApi = createClient(ClusterService, transport);
export const consoleApi = createClient(ConsoleService, transport);
export const editApi = createClient(EditService, transport);
export const ingestApi = createClient(IngestService, transport);
export const queryApi = createClient(QueryService, transport);
export const retentionApi = createClient(RetentionService, transport);
export const rulerApi = createClient(RulerService, transport);
export const settingsApi = createClient(SettingsService, transport);
export const tokenApi = createClient(TokenService, transport);
export const usageApi = createClient(UsageService, transport);

export function messageOf(error: unknown): string {
  const { rawMessage } = ConnectError.from(error);
  return rawMessage === "HTTP 404" ? "This server does not run the service that this page needs." : rawMessage;
}

/** Whether the same call may work if it is made again. */
export function isPassing(error: unknown): boolean {
  return [Code.Unavailable, Code.Unknown, Code.Aborted].includes(ConnectError.from(error).code);
}
