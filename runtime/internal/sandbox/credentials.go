package sandbox

import (
	"os"
	"os/user"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/agentlog/agentlog/internal/credential"
	"github.com/agentlog/agentlog/internal/realpath"
	"github.com/agentlog/agentlog/internal/userdir"
)

var (
	// systemSecrets matter most for root, whom no file's mode keeps out. /dev has the disks and other terminals.
	systemSecrets = []string{
		"/dev", "/etc/shadow", "/etc/shadow-", "/etc/gshadow", "/etc/gshadow-", "/etc/ssh", "/etc/ssl/private", "/etc/pki/tls/private",
		"/etc/letsencrypt", "/etc/krb5.keytab", "/etc/kubernetes", "/run/secrets", "/var/run/secrets", "/run/credentials", "/run/user",
	}
	// homeSecrets lie inside a folder that is otherwise open, or may be links to one.
	homeSecrets = []string{"snap", ".cargo/credentials", ".cargo/credentials.toml", ".config/git/credentials", ".gem/credentials"}
	// linkedFolders have entries that are often links into a folder of dotfiles, which is not hidden.
	linkedFolders = []string{".ssh", ".aws", ".gnupg", ".kube", ".docker", ".config/gh"}
	// movedSecrets matches the variables that say where credentials are kept.
	movedSecrets = regexp.MustCompile(`^(XDG_(CONFIG|DATA|STATE)_HOME|XDG_RUNTIME_DIR|KUBECONFIG|GNUPGHOME|DOCKER_CONFIG|NETRC|PGPASSFILE|` +
		`(GH|AZURE|CLAUDE)_CONFIG_DIR|CLOUDSDK_CONFIG|CODEX_HOME|AWS_CONFIG_FILE|PASSWORD_STORE_DIR|CREDENTIALS_DIRECTORY)$`)
)

// OwnFolders are where agentlog keeps the user's logs and signing key.
func OwnFolders() (folders []string) {
	for _, find := range []func() (string, error){userdir.State, userdir.Config} {
		if folder, err := find(); err == nil {
			folders = append(folders, folder)
		}
	}
	return folders
}

// homes returns $HOME, and the account's home folder if that is another.
func homes() (folders []string) {
	home, _ := userdir.Home()
	candidates := []string{home}
	if me, err := user.Current(); err == nil {
		candidates = append(candidates, me.HomeDir)
	}
	for _, folder := range candidates {
		if filepath.IsAbs(folder) && !slices.Contains(folders, realpath.Of(folder)) {
			folders = append(folders, realpath.Of(folder))
		}
	}
	return folders
}

// credentials returns the places that hold credentials, or may. No list of programs that keep a token could be
// complete, so every hidden entry of a home folder counts, and [toolchains] opens those that builds need.
func credentials(homes []string, workspace string) []string {
	places := slices.Clone(systemSecrets)
	for _, home := range homes {
		for _, entry := range entries(home) {
			if strings.HasPrefix(filepath.Base(entry), ".") || credential.IsFile(entry) {
				places = append(places, entry)
			}
		}
		places = append(places, under(home, homeSecrets)...)
		if cargo := filepath.Join(home, ".cargo/config.toml"); credential.IsFile(cargo) {
			places = append(places, cargo)
		}
		for _, folder := range under(home, linkedFolders) {
			places = append(places, entries(folder)...)
		}
	}
	for folder := workspace; filepath.Dir(folder) != folder; folder = filepath.Dir(folder) {
		places = append(places, slices.DeleteFunc(entries(filepath.Dir(folder)), func(entry string) bool { return !credential.IsFile(entry) })...)
	}
	for _, pair := range os.Environ() {
		name, value, _ := strings.Cut(pair, "=")
		if movedSecrets.MatchString(name) || credential.IsName(strings.TrimSuffix(strings.TrimSuffix(name, "_FILE"), "_PATH")) {
			places = append(places, slices.DeleteFunc(filepath.SplitList(value), func(path string) bool { return !filepath.IsAbs(path) })...)
		}
	}
	return places
}

func under(folder string, names []string) (paths []string) {
	for _, name := range names {
		paths = append(paths, filepath.Join(folder, name))
	}
	return paths
}
