import { Ban, Plus } from "lucide-preact";
import { useContext, useState } from "preact/hooks";
import { Session, useMay } from "../app/session";
import type { Token } from "../gen/kerf/admin/v1/token_pb";
import { token as ownSecret, tokenApi } from "../lib/api";
import { useLoad } from "../lib/hooks";
import { formatStamp, millis, useZone } from "../lib/time";
import { Button, Checkbox, Input, Snippet } from "../ui/controls";
import { ConfirmButton, Dialog, FormDialog } from "../ui/overlays";
import { Await, Badge, Warning } from "../ui/status";
import { type Column, Table } from "../ui/Table";
import { Text } from "../ui/Text";

function stateOf({ revokeTime, expireTime }: Token) {
  if (revokeTime) return "revoked";
  return expireTime && millis(expireTime) <= Date.now() ? "expired" : "active";
}

export function Tokens() {
  const [session, zone] = [useContext(Session), useZone()];
  const loaded = useLoad((signal) => tokenApi.listTokens({}, { signal }), []);
  const [creating, setCreating] = useState(false);
  const [secret, setSecret] = useState("");
  const created = (made: string) => {
    if (session?.open) ownSecret.set(made); // or else the first token would lock out its maker
    setSecret(made);
    loaded.reload();
  };
  const isOwn = ({ id }: Token) => id === session?.token?.id;
  const columns: Column<Token>[] = [
    {
      name: "Name",
      kind: "grow",
      cell: (token) => (
        <>
          <b>
            <Text>{token.name}</Text>
          </b>{" "}
          <code class="muted minor">{token.id}</code> {isOwn(token) && <Badge>you</Badge>}
        </>
      ),
    },
    { name: "Tenant", minor: true, cell: ({ tenant }) => (tenant === "*" ? "every tenant" : tenant) },
    {
      name: "May",
      cell: ({ scopes, selector }) => (
        <>
          {scopes.join(", ")}{" "}
          <code class="muted">
            <Text>{selector}</Text>
          </code>
        </>
      ),
    },
    { name: "Expires", minor: true, cell: ({ expireTime }) => formatStamp(expireTime, zone) || "never" },
    {
      name: "State",
      cell: (token) => <Badge tone={stateOf(token) === "active" ? "good" : "plain"}>{stateOf(token)}</Badge>,
    },
    {
      name: "Revoke",
      kind: "actions",
      cell: (token) =>
        stateOf(token) === "active" && (
          <ConfirmButton
            icon={Ban}
            label={`Revoke ${token.name}`}
            verb="Revoke"
            onConfirm={() => tokenApi.revokeToken({ id: token.id }).then(loaded.reload)}
          >
            Whatever uses it stops working, for good. {isOwn(token) && <b>You are signed in with it.</b>}
          </ConfirmButton>
        ),
    },
  ];
  return (
    <>
      <Await of={loaded}>
        {({ tokens }) => (
          <section class="card">
            <div class="bar">
              <h2>Tokens</h2>
              <Button icon={Plus} onClick={() => setCreating(true)}>
                New token
              </Button>
            </div>
            <Table
              label="Tokens"
              columns={columns}
              rows={tokens}
              rowKey={({ id }) => id}
              empty="There are none, so whoever reaches this server may do anything."
            />
          </section>
        )}
      </Await>
      {creating && <NewToken first={Boolean(session?.open)} onCreated={created} onClose={() => setCreating(false)} />}
      {secret && !creating && (
        <Dialog title="Copy the token now" onClose={() => setSecret("")}>
          <p class="muted">The server keeps only its hash, and cannot show it again.</p>
          <Snippet text={secret} label="the token" />
        </Dialog>
      )}
    </>
  );
}

function NewToken({
  first,
  onCreated,
  onClose,
}: {
  first: boolean;
  onCreated: (secret: string) => void;
  onClose: () => void;
}) {
  const operator = useMay("operator");
  const [name, setName] = useState("");
  const [tenant, setTenant] = useState(first ? "*" : "");
  const [scopes, setScopes] = useState([first ? "admin" : "read"]);
  const [selector, setSelector] = useState("");
  const [expiresIn, setExpiresIn] = useState("");
  const create = async () =>
    onCreated(
      (await tokenApi.createToken({ name, tenant: tenant.trim(), scopes, selector, expiresIn: expiresIn.trim() }))
        .secret,
    );
  return (
    <FormDialog title="New token" verb="Create token" onSubmit={create} onClose={onClose}>
      <Input label="Name" required autofocus placeholder="Who or what will use it" value={name} onInput={setName} />
      {first ? (
        <Warning>
          The first token is an admin of every tenant. From then on every call needs a token, those of your log shippers
          too. You will be signed in with it.
        </Warning>
      ) : (
        <>
          <div class="row scopes" role="group" aria-label="Scopes">
            {["read", "write", "admin", ...(operator ? ["monitor"] : [])].map((scope) => (
              <Checkbox
                key={scope}
                label={scope}
                checked={scopes.includes(scope)}
                onChange={(on) => setScopes(on ? [...scopes, scope] : scopes.filter((other) => other !== scope))}
              />
            ))}
          </div>
          {operator && (
            <Input
              label="Tenant"
              placeholder="this one"
              hint="* means every tenant"
              value={tenant}
              onInput={setTenant}
            />
          )}
          <Input
            label="Only these streams"
            mono
            placeholder="all"
            hint={'A selector, such as {env="dev"}'}
            value={selector}
            onInput={setSelector}
          />
          <Input
            label="Expires in"
            placeholder="never"
            hint="Such as 12h or 90d"
            value={expiresIn}
            onInput={setExpiresIn}
          />
        </>
      )}
    </FormDialog>
  );
}
