package credential

import (
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/agentlog/agentlog/internal/peek"
)

// maxFileSize is how much of a file is looked at. Credential files are far smaller.
const maxFileSize = 256 << 10

// PrivateKey matches a private key in PEM form, also inside a JSON string, and to the end of the text if it is cut short.
var PrivateKey = regexp.MustCompile(`-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----(?:\\[nr]|[\s\w+/=:,→]|-[^-]){40,}(?:-----END [A-Z ]*-----)?`)

// Each pattern is matched against the end of a path, in lower case.
var (
	dotenvFiles = []string{
		".env", ".env.*", ".env-*", ".env_*", "*.env", ".envrc", ".envrc.*", ".dev.vars", ".flaskenv",
		".env~", "#.env*#", "env.local", "env.dev", "env.development", "env.staging", "env.prod", "env.production",
	}
	// templates are the dotenv files that are committed to show which variables there are.
	templates = []string{"*.example", "*.sample", "*.template", "*.dist", "*.tpl", "*[._-]example.*", "example.env", "sample.env", "*.d.ts", "*.md"}
	// secretFiles are there only to hold credentials.
	secretFiles = []string{
		".netrc", "_netrc", ".pgpass", ".git-credentials", ".htpasswd", ".vault-token", ".vault_pass*", ".s3cfg", ".boto",
		"id_rsa", "id_dsa", "id_ecdsa", "id_ecdsa_sk", "id_ed25519", "id_ed25519_sk", "*.p12", "*.pfx", "*.jks", "*.keystore", "*.ppk", "*.kdbx",
		".aws/credentials", ".docker/config.json", ".kube/config", "kubeconfig", "*.kubeconfig", "*.tfstate", "*.tfstate.backup",
		"credentials.json", ".credentials.json", "client_secret*.json", "master.key", "credentials/*.key",
		"secrets.json", "secrets.yaml", "secrets.yml", "secrets.toml", ".secrets",
	}
	// keyFiles may be a private key, or only a certificate or some other data.
	keyFiles = []string{"*.pem", "*.key", "*.p8", "*.asc", "id_*", "*_rsa", "*_ed25519", "*service*account*.json", "*key*.json", "*adminsdk*.json"}
	// settingsFiles may have a credential among their settings.
	settingsFiles = []string{
		".npmrc", ".yarnrc", ".yarnrc.yml", ".pypirc", "pip.conf", ".my.cnf", "gradle.properties", "*.tfvars", ".git/config",
		".bundle/config", ".cargo/config.toml", "uv.toml", ".bunfig.toml", ".m2/settings.xml", "nuget.config",
	}
)

func matches(patterns []string, file string) bool {
	folder, name := filepath.Split(file)
	if name = strings.ToLower(name); name == "" {
		return false
	}
	for _, pattern := range patterns {
		// Every file of a workspace is asked about after each command, and the last letter rules out most patterns.
		if last := pattern[len(pattern)-1]; last != '*' && last != name[len(name)-1] {
			continue
		}
		subject := name
		if strings.Contains(pattern, "/") {
			subject = strings.ToLower(filepath.Base(folder)) + "/" + name
		}
		if matched, _ := path.Match(pattern, subject); matched { // the patterns are well formed
			return true
		}
	}
	return false
}

// inDotenvForm is also true of a template.
func inDotenvForm(file string) bool {
	return matches(dotenvFiles, file) || strings.Contains(filepath.ToSlash(file), "/.envs/.")
}

func isDotenv(file string) bool { return inDotenvForm(file) && !matches(templates, file) }

// IsFile reports whether a file holds credentials. It goes by the name, and reads the file only if that leaves a doubt.
func IsFile(file string) bool {
	switch {
	case isDotenv(file) || matches(secretFiles, file):
		return true
	case matches(keyFiles, file):
		return PrivateKey.MatchString(read(file))
	case matches(settingsFiles, file):
		return len(inSettings(read(file))) > 0
	}
	return false
}

// hasValues reports whether a file of this name is worth giving to [InFiles].
func hasValues(file string) bool {
	return inDotenvForm(file) || matches(settingsFiles, file) || matches(secretFiles, file)
}

// InFiles returns what to mask of dotenv files and other credential files. A word that is in one of the files' paths,
// or is also the value of an ordinary setting, is taken for the project's name and left out.
func InFiles(files []string) []string {
	var (
		found  []finding
		public []string
	)
	for _, file := range files {
		public = append(public, strings.Split(filepath.ToSlash(file), "/")...)
		text := read(file)
		if !inDotenvForm(file) {
			found = append(found, inSettings(text)...)
			continue
		}
		for name, value := range assignments(text) {
			if more := inDotenv(name, value); len(more) > 0 && isDotenv(file) {
				found = append(found, more...)
			} else {
				public = append(public, value)
			}
		}
	}
	return maskable(found, public)
}

// read returns the start of a regular file as text, or nothing.
func read(file string) string {
	text, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), peek.File(file, maxFileSize))
	return string(text)
}

// othersFiles are the folders that hold many files and none of the user's own credentials.
var othersFiles = []string{".git", ".hg", ".svn", "node_modules", "vendor", ".venv", "venv", "__pycache__", "target", ".cache"}

// FilesIn lists the files that [InFiles] may find something in: those below a folder, and those right in the folders above
// it. It does not follow links to folders, and stops after 50,000 entries.
func FilesIn(folder string) (files []string) {
	const maxVisits, maxFiles = 50_000, 200
	files = []string{filepath.Join(folder, ".git", "config")} // the address of a remote may have a token in it
	for above := folder; filepath.Dir(above) != above; {      // as at the top of a monorepo
		above = filepath.Dir(above)
		for _, entry := range peek.Folder(above, maxVisits/10) {
			if path := filepath.Join(above, entry.Name()); !entry.IsDir() && len(files) < maxFiles/2 && hasValues(path) {
				files = append(files, path)
			}
		}
	}
	visits := 0
	for queue := []string{folder}; len(queue) > 0 && visits < maxVisits; queue = queue[1:] {
		entries := peek.Folder(queue[0], maxVisits-visits)
		visits += len(entries)
		for _, entry := range entries {
			switch path := filepath.Join(queue[0], entry.Name()); {
			case entry.IsDir() && !slices.Contains(othersFiles, entry.Name()):
				queue = append(queue, path)
			case !entry.IsDir() && len(files) < maxFiles && hasValues(path):
				files = append(files, path)
			}
		}
	}
	return files
}
