package credential_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/agentlog/agentlog/internal/credential"
)

func TestVariablesThatHoldCredentials(t *testing.T) {
	for pair, want := range map[string]string{
		"SECRET_KEY_BASE=0a1b2c3d4e":                              "0a1b2c3d4e",
		"TF_TOKEN_example_com=0a1b2c3d4e":                         "0a1b2c3d4e",
		"npm_config__authToken=0a1b2c3d4e":                        "0a1b2c3d4e",
		"MYSQL_PWD=hunter2":                                       "hunter2",
		"DB_PASS=abc":                                             "DB_PASS=abc",
		"SLACK_WEBHOOK_URL=https://example.com/T0/0a1b":           "https://example.com/T0/0a1b",
		"A=postgres://app:p%40ss-word@db/app":                     "p%40ss-word p@ss-word",
		"A=postgres://app:un/escaped@pass@db":                     "un/escaped@pass",
		"A=https://one:0a1b2c3d4e@a,https://two:5f6a7b8c@b/@x":    "0a1b2c3d4e 5f6a7b8c 5f6a7b8c@b/",
		"A=https://0123456789abcdef0123@errors.example.com/1":     "0123456789abcdef0123",
		"A=app:0a1b2c3d4e@tcp(db:3306)/app":                       "0a1b2c3d4e",
		"A=Server=db;User Id=app;Password=0a1b2c3d4e;Pooling=yes": "0a1b2c3d4e",
		"A=jdbc:postgresql://db/app?user=app&password=0a1b2c3d4e": "0a1b2c3d4e",
		"A=-Xmx1g -Dhttp.proxyPassword=0a1b2c3d4e":                "0a1b2c3d4e",
		"A=ghp" + "_0123456789abcdefghij":                         "ghp" + "_0123456789abcdefghij",
		// These are kept from commands, but are too plain to be masked.
		"PGPASSWORD=postgres":          "",
		"OPENAI_API_KEY=ollama":        "",
		"A=amqp://shopping:shopping@q": "",
	} {
		name, value, _ := strings.Cut(pair, "=")
		if got := strings.Join(credential.InEnvironment([]string{pair}), " "); got != want || !credential.Holds(name, value) {
			t.Errorf("%s: masks %q, want %q; withheld: %t", pair, got, want, credential.Holds(name, value))
		}
	}
}

func TestVariablesThatHoldNone(t *testing.T) {
	for _, pair := range []string{
		"PWD=/home/dev/app", "OLDPWD=/gone", "SSH_AUTH_SOCK=/run/agent", "GIT_AUTHOR_NAME=Dev", "MAX_TOKENS=100000000", "TOKENIZERS_PARALLELISM=false",
		"GIT_CONFIG_KEY_0=safe.directory", "TOKEN_TYPE=opaque-bearer", "USE_AUTH=true", "DB_PASSWORD_FILE=/run/secrets/db", "KEYBOARD=colemak-dh",
		"GOOGLE_APPLICATION_CREDENTIALS=" + os.TempDir(), "REGISTRY=http://localhost:4873/@scope/name", "REMOTE=ssh://git@example.com:22/app",
		"LS_COLORS=rs=0:di=01;34:*.key=01;31", "LESS=-R", "GOFLAGS=-mod=mod -tags=key",
	} {
		if name, value, _ := strings.Cut(pair, "="); credential.Holds(name, value) {
			t.Errorf("%s is taken for a credential", pair)
		}
	}
}

func write(t *testing.T, name, text string) string {
	path := filepath.Join(t.TempDir(), "shopfront", name)
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestADotenvFileIsReadHoweverItIsSaved(t *testing.T) {
	const text = `API_KEY=first-0a1b2c3d
this line is no assignment
export  OTHER = 'second 0a1b' # a comment
DB_PASSWORD="third\"0a1b2c"
# OLD_TOKEN=fourth-0a1b2c3d
BILLING=fifth0a1b2c3d # a comment
SECRET: sixth-0a1b2c3d
export A_TOKEN="${A_TOKEN:-seventh-0a1b}"
export B_TOKEN=eighth-0a1b; export C_TOKEN=ninth-0a1b
NEXT_PUBLIC_SITE=G-0A1B2C3D4E
EMPTY_KEY=
PORT=3000
NODE_ENV=development
MODEL=claude-sonnet-4-6
APP_URL=http://localhost:3000/app
DATA=./data/2027
POSTGRES_PASSWORD=shopfront
REDIS_PASSWORD=changeme
STRIPE_KEY=${FROM_ELSEWHERE}
`
	want := []string{"eighth-0a1b", "fifth0a1b2c3d", "first-0a1b2c3d", "fourth-0a1b2c3d", "ninth-0a1b", "seventh-0a1b", "sixth-0a1b2c3d", `third"0a1b2c`, `third\"0a1b2c`}
	for form, saved := range map[string]string{
		"plain": text, "CRLF": strings.ReplaceAll(text, "\n", "\r\n"), "with a byte order mark": "\ufeff" + text,
		"UTF-16": "\xff\xfe" + strings.Join(strings.Split(text, ""), "\x00") + "\x00",
	} {
		if got := credential.InFiles([]string{write(t, ".env", saved)}); !slices.Equal(got, want) {
			t.Errorf("%s: got %q", form, got)
		}
	}
}

func TestOtherCredentialFiles(t *testing.T) {
	const key = "-----BEGIN RSA " + "PRIVATE KEY-----\nbm90IGEgcmVhbCBrZXk0bm90IGEgcmVhbCBrZXk0bm90\n-----END RSA PRIVATE KEY-----"
	for _, c := range []struct {
		name, text string
		is         bool
		masks      string
	}{
		{".npmrc", "//registry.example.com/:_authToken=0a1b2c3d4e", true, "0a1b2c3d4e"},
		{".npmrc", "save-exact=true\n//registry.example.com/:_authToken=${NPM_TOKEN}", false, ""},
		{".netrc", "machine a login b password 0a1b2c3d4e", true, "0a1b2c3d4e"},
		{".pgpass", "db:5432:app:app:0a1b2c3d4e", true, "0a1b2c3d4e"},
		{".aws/credentials", "[default]\naws_secret_access_key = 0a1b2c3d4e\nregion = eu-west-1", true, "0a1b2c3d4e"},
		{"credentials.json", `{"client": "app", "client_secret": "0a1b2c3d4e"}`, true, "0a1b2c3d4e"},
		{".git/config", "url = https://me:0a1b2c3d4e@example.com/app", true, "0a1b2c3d4e"},
		{".git/config", "url = git@example.com:app\n[credential]\nhelper = store\n[user]\nsigningkey = 0A1B2C3D4E", false, ""},
		{"tls.pem", key, true, ""},
		{"tls.pem", "-----BEGIN CERTIFICATE-----", false, ""},
		{"id_ed25519.pub", "ssh-ed25519 AAAA", false, ""},
		{".env.example", "API_KEY=0a1b2c3d4e", false, ""},
		{".env~", "API_KEY=0a1b2c3d4e", true, "0a1b2c3d4e"},
		{".envs/.production/.postgres", "POSTGRES_PASSWORD=0a1b2c3d4e", true, "0a1b2c3d4e"},
		{"env.go", "", false, ""},
	} {
		path := write(t, c.name, c.text)
		top, _, _ := strings.Cut(path, c.name)
		if is, masks := credential.IsFile(path), strings.Join(credential.InFiles(credential.FilesIn(top)), " "); is != c.is || masks != c.masks {
			t.Errorf("%s with %q: is %t, and masks %q", c.name, c.text, is, masks)
		}
	}
}
