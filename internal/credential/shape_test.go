package credential_test

import (
	"strings"
	"testing"

	"github.com/agentlog/agentlog/internal/credential"
)

const mask = "[masked secret]"

func TestCredentialsAreMaskedByTheirShape(t *testing.T) {
	const random = "b7Kq2Wm9Xv4Tn8Rc1Zp5Ly3Hd6Jf0Gs"
	for _, marked := range []string{ // What must be masked is between « and ».
		"DB_PASSWORD=«Nw48cdRtx20Lq»\nPORT=3000", "URL=postgres://u:«Vb73kkWq1z»@db/x", "psql 'postgres://u:«Vb73kkWq1z»@db/x' -l",
		"cd app && DB_PASSWORD=«Nw48cdRtx20Lq» npm test", "Use API_KEY=«Nw48cdRtx20Lq».", "     2→API_KEY=«Nw48cdRtx20Lq»",
		"echo «ghp_" + random + "»", `key = "«sk-ant-api03-` + random + `»"`, "«AKIA" + "T5MWQ2ZR7KXB4NLC»", "«github_pat_" + random + "»",
		"«glpat-" + random + "» «xoxb-" + random + "» «npm_" + random + "» «hf_" + random + "» «rk_live_" + random + "» «whsec_" + random + "»",
		"«AIza" + random + "abcd» «ASIA" + "T5MWQ2ZR7KXB4NLC» «eyJhbGciOiJ9.eyJ" + random + "." + random + "»",
		`{"content":"A=1\nDB_PASSWORD=«Nw48cdRtx20Lq»\n«ghp_` + random + `»\n"}`, `{"command":"A_TOKEN=«Nw48cdRtx20Lq»;reboot"}`,
		"«-----BEGIN OPENSSH " + "PRIVATE KEY-----\n" + random + random + "\n-----END OPENSSH PRIVATE KEY-----»\n",
		"Use DB_PASSWORD=«correct-horse-battery» there.",
		// Source code stays as it is.
		"npm_package_devDependencies_typescript hf_hub_download_with_retry .sk-fading-circle-wrapper-2", "ghp_" + strings.Repeat("x", 36),
		"connect(\n    API_KEY=settings.api_key,\n    TOKEN=os.environ[\"TOKEN\"],\n    SECRET=load(),\n)", "run API_KEY=$API_KEY x",
		`"postgres://%s:%s@%s/db" f"postgres://{user}:{password}@{host}" postgres://u:${PW}@db postgres://user:password@host`,
		"http://localhost:4873/@scope/name ssh://git@example.com:22/app", `if pem.startswith("-----BEGIN PRIVATE KEY-----"):`,
	} {
		text, want := strings.NewReplacer("«", "", "»", "").Replace(marked), ""
		for part := range strings.SplitSeq(marked, "»") {
			if before, _, found := strings.Cut(part, "«"); found {
				part = before + mask
			}
			want += part
		}
		if got := credential.MaskShapes(text, mask); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
		if again := credential.MaskShapes(want, mask); again != want {
			t.Errorf("masking %q again gives %q", want, again)
		}
		if got := credential.MaskPrinted(text, mask); got != want && !strings.Contains(text, "OPENSSH") {
			t.Errorf("as a tool's output: got %q, want %q", got, want)
		}
	}
}

func TestAPassphraseIsDistinctiveAndAShortNameIsNot(t *testing.T) {
	for want, values := range map[bool]string{
		true:  "hunter2xyz correct-horse-battery SuperSecretPass red.fox.runs my_secret_key CORRECT_HORSE_BATTERY correcthorsebattery",
		false: "sunshine Sunshine authorization created_at default-chain accessToken OPENAI_API_KEY",
	} {
		for value := range strings.FieldsSeq(values) {
			if credential.IsDistinctive(value) != want {
				t.Errorf("IsDistinctive(%q) is not %v", value, want)
			}
		}
	}
}
