import { useState } from "preact/hooks";
import { mustSignIn, token, tokenApi } from "../lib/api";
import { useAction } from "../lib/hooks";
import { Button, Form, Input } from "../ui/controls";
import { Problem } from "../ui/status";

export function SignIn() {
  const [typed, setTyped] = useState("");
  const { run, busy, error } = useAction();
  const signIn = async () => {
    const secret = typed.trim();
    if (!/^[!-~]+$/.test(secret)) throw new Error("That is not a token: one has no spaces or accents.");
    await tokenApi.whoAmI({}, { headers: { Authorization: `Bearer ${secret}` } });
    token.set(secret);
    mustSignIn.set(false);
  };
  return (
    <div class="page sign-in">
      <Form class="card form" onSubmit={() => run(signIn)}>
        <h1>Sign in</h1>
        <p class="muted">
          {token.value ? "Your token no longer works." : "This server needs a token."} An administrator can make you
          one.
        </p>
        <Input
          label="Token"
          secret
          mono
          required
          autofocus
          value={typed}
          onInput={setTyped}
          hint="This browser keeps it until you sign out."
        />
        <Problem error={error} />
        <Button submit look="primary" disabled={busy}>
          Sign in
        </Button>
      </Form>
    </div>
  );
}
