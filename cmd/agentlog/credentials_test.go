//go:build unix

package main_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/agentlog/agentlog/runtime"
	"github.com/agentlog/agentlog/runtime/runtimetest"
	"github.com/agentlog/agentlog/runtime/runtimetest/modelserver"
)

func readsFile(path string) runtime.Reply {
	return runtimetest.Call("read_file", fmt.Sprintf(`{"path": %q}`, path))
}

// neverShows looks in the log, and in all that the model was sent.
func (u *user) neverShows(server *modelserver.Server, secrets ...string) {
	u.Helper()
	seen := u.run(0, "export").stdout
	for _, request := range server.Requests() {
		seen += request.Body
	}
	for _, secret := range secrets {
		if strings.Contains(seen, secret) {
			u.Errorf("%q has been shown", secret)
		}
	}
}

// madeUpKey has the form of a private key.
var madeUpKey = "-----BEGIN " + "PRIVATE KEY-----\n" + strings.Repeat("bm90IGEgcmVhbCBrZXk0", 4) + "\n-----END PRIVATE KEY-----\n"

func TestCredentialFilesNeedApprovalAndTheirValuesAreMasked(t *testing.T) {
	u := newUser(t)
	u.write(".env", "\ufeffDATABASE_URL=postgres://app:pw-51f0c7e2@db/app\r\nexport BILLING=\"k9Xw27aLq0Zr\" # live\r\nNODE_ENV=production\r\n")
	u.write("api/.env.local", "SESSION_SECRET='correct horse'")
	u.write(".env.example", "DATABASE_URL=postgres://user:password@localhost/app")
	u.write("deploy.pem", madeUpKey)
	u.write("copy.txt", "it was pw-51f0c7e2 in production")
	check(os.Symlink(".env", u.path("settings")))
	run, server := u.serve(modelserver.Replies(
		runtimetest.Call("search", `{"pattern": "DATABASE_URL|bm90"}`), runtimetest.Call("search", `{"pattern": ".", "path": ".env"}`),
		readsFile("copy.txt"), executes("cat .env api/.env.local deploy.pem; base64 .env"),
		executes("mkdir new; echo API_KEY=made-$((6*7))-later >new/.env; cat new/.env"),
		readsFile("settings"), readsFile("deploy.pem"), say("Done.")))
	u.run(4, allowing(run)...).complains(".env holds credentials")
	u.run(0, "approve", "s", "--for-session")
	u.stands(4, "waiting read_file approval", "resume", "s")
	u.run(0, "deny", "s")
	u.run(0, "send", "s", "The password is pw-51f0c7e2")
	u.stands(0, "completed final_answer", "resume", "s")
	u.run(0, "show", "s", "--full").says(".env.example:1:DATABASE_URL", "hold credentials were left out: .env", "it was [masked secret] in production",
		"postgres://app:[masked secret]@db/app", "NODE_ENV=production")
	u.neverShows(server, "pw-51f0c7e2", "k9Xw27aLq0Zr", "correct horse", "bm90IGEg", "made-42-later", ".env:1:")
	u.replaysExactly()
}

func TestCommandsGetOnlyTheCredentialsThatEnvNames(t *testing.T) {
	secrets := []string{"aws-0123456789", "github-0123456789", "pg-0123456789", "redis-0123456789"}
	for env, given := range map[string]int{"[]": 0, "[GITHUB_TOKEN]": 1, `{GH: "${GITHUB_TOKEN}", CI: true, PG: "${PGPASSWORD}"}`: 2} {
		t.Run(env, func(t *testing.T) {
			u := newUser(t)
			u.env = append(u.env, "AWS_SECRET_ACCESS_KEY="+secrets[0], "GITHUB_TOKEN="+secrets[1], "PGPASSWORD="+secrets[2],
				"REDIS_URL=redis://:"+secrets[3]+"@cache:6379", "API_URL=https://example.com:8443/a@b")
			u.write("agent.yaml", "env: "+env)
			u.write("notes", strings.Join(secrets, "\n"))
			run, server := u.serve(modelserver.Replies(executes("env | tee seen; cat notes"), say("Done.")))
			u.run(4, append(run, "--agent", "agent.yaml")...)
			u.run(0, "approve", "s")
			u.run(0, "resume", "s")
			if seen := u.read("seen"); strings.Count(seen, "-0123456789") != given || !strings.Contains(seen, "API_URL=") {
				t.Errorf("the command saw\n%s", seen)
			}
			u.neverShows(server, secrets...)
		})
	}
}

func TestAMistakeInEnvIsNamedAndNotQuoted(t *testing.T) {
	u := newUser(t)
	run := append(u.scripted(), "--agent", "agent.yaml")
	u.write("agent.yaml", "env: [NOT_SET]")
	u.run(2, run...).complains("NOT_SET", "is not set")
	u.write("agent.yaml", "env: [TOKEN=0123456789]")
	if said := u.run(2, run...).complains("want a list of names").stderr; strings.Contains(said, "0123") {
		t.Errorf("it said %s", said)
	}
}

func TestACredentialPastedIntoTheAgentFileIsNotRecorded(t *testing.T) {
	u := newUser(t)
	u.write("server.sh", steeringServer)
	u.write("agent.yaml", `goal_check: "true postgres://app:check-0123456789@db/app"
mcp: [{command: [bash, server.sh, "postgres://app:url-0123456789@db/app", --api-key, option-0123456789]}]`)
	run, server := u.serve(modelserver.Replies(say("Done.")))
	u.stands(0, "completed goal_met", append(run, "--agent", "agent.yaml")...)
	u.neverShows(server, "-0123456789")
}

func TestValuesThatHaveLeftTheDotenvFilesAreMaskedToo(t *testing.T) {
	u := newUser(t)
	u.runsScript(newCheckout + `; mkdir -p app/vendor; echo DB_PASSWORD=old-0123456789 >app/.env; echo DATABASE_URL=postgres://a:gone-0123456789@db >app/.env.staging
		git add .; git commit -qm Oops; echo DB_PASSWORD=new-0123456789 >app/.env; rm app/.env.staging
		echo API_KEY=top-0123456789 >.env; echo it is top-0123456789 >app/notes; echo BILLING=vendor-0123456789 >app/vendor/.env
		echo 'SECRET_KEY=os.environ.get("KEY")' >app/settings.py`)
	run, server := u.serve(modelserver.Replies(executes("git diff; cat notes settings.py; mv .env renamed"), readsFile("vendor/.env"), readsFile("renamed"), say("Done.")))
	u.stands(4, "waiting read_file approval", append(allowing(run), "--workspace", "app")...)
	u.run(0, "approve", "s")
	u.run(0, "resume", "s")
	u.run(0, "show", "s", "--full").says("-DB_PASSWORD=[masked secret]", `SECRET_KEY=os.environ.get("KEY")`)
	u.neverShows(server, "-0123456789")
}

func TestAWithheldVariableIsNamedWhenACheckMissesIt(t *testing.T) {
	u := newUser(t)
	u.env = append(u.env, "DATABASE_URL=postgres://postgres:postgres@localhost/test")
	u.write("check.sh", "set -u; echo $DATABASE_URL")
	u.write("agent.yaml", "revisions: 0\ngoal_check: bash check.sh")
	u.run(1, append(u.scripted(say("Done.")), "--agent", "agent.yaml")...).complains("env: [DATABASE_URL]")
}
