package sandbox

import (
	"cmp"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/agentlog/agentlog/internal/atomicfile"
	"github.com/agentlog/agentlog/internal/credential"
	"github.com/agentlog/agentlog/internal/realpath"
)

// This file says what builds and tests need of the user's own folders.

var (
	// installed are the hidden folders of a home in which compilers, interpreters and their packages are installed.
	installed = strings.Fields(`.asdf .bun .cabal .cargo .conda .deno .dotnet .fnm .gem .ghcup .goenv .gvm .jdks .jenv .julia
		.linuxbrew .nix-profile .nodenv .nvm .opam .pixi .pub-cache .pyenv .rbenv .rustup .rvm .rye .sdkman .stack .virtualenvs .volta
		.tool-versions .nvmrc .python-version .editorconfig .terminfo .fonts .config/go .config/mise .config/fontconfig .cache/ms-playwright
		.cache/puppeteer .cache/Cypress .local/bin .local/lib .local/pipx .local/share/fnm .local/share/gem .local/share/mise
		.local/share/pipx .local/share/pnpm .local/share/uv/python .local/share/uv/tools .local/share/virtualenvs`)
	// userSettings are open unless they hold a credential. The programs that read them can do without.
	userSettings = strings.Fields(`.npmrc .yarnrc .yarnrc.yml .bunfig.toml .config/pip/pip.conf .pip/pip.conf .config/uv/uv.toml
		.m2/settings.xml .gradle/gradle.properties .bundle/config`)
	// installedAt are the variables that name a place which programs read.
	installedAt = strings.Fields(`GOROOT GOENV JAVA_HOME VIRTUAL_ENV CONDA_PREFIX RUSTUP_HOME NVM_DIR PYENV_ROOT PNPM_HOME ANDROID_HOME
		PYTHONPATH NODE_PATH LD_LIBRARY_PATH PKG_CONFIG_PATH SSL_CERT_FILE SSL_CERT_DIR NODE_EXTRA_CA_CERTS REQUESTS_CA_BUNDLE CURL_CA_BUNDLE`)
)

// toolchains returns what commands may read, although it may lie in a closed folder.
func toolchains(homes []string) (paths []string) {
	for _, home := range homes {
		paths = slices.Concat(paths, under(home, installed), slices.DeleteFunc(under(home, userSettings), credential.IsFile), gitSettings(home))
	}
	for _, name := range installedAt {
		paths = append(paths, filepath.SplitList(os.Getenv(name))...)
	}
	// Not all of the folder above a bin: many programs keep their token there.
	for _, bin := range filepath.SplitList(os.Getenv("PATH")) {
		paths = append(paths, under(bin, []string{".", "../lib", "../lib64", "../libexec", "../include", "../pyvenv.cfg"})...)
	}
	return slices.DeleteFunc(paths, func(path string) bool { return !filepath.IsAbs(path) })
}

// PackageSettings copies the user's settings for npm and pip to temp, less their credentials, if they are closed for
// having some. It returns the variables that name the copies. Without their settings, both programs would silently take
// a private package's name to the public registry.
func (s *Sandbox) PackageSettings(temp string) (pairs []string, err error) {
	if len(s.homes) == 0 {
		return nil, nil
	}
	for name, variable := range map[string]string{".npmrc": "NPM_CONFIG_USERCONFIG", ".config/pip/pip.conf": "PIP_CONFIG_FILE", ".pip/pip.conf": "PIP_CONFIG_FILE"} {
		file := filepath.Join(s.homes[0], name)
		if !credential.IsFile(file) || withinAny(realpath.Of(file), s.Read) {
			continue
		}
		// The copy replaces whatever has its name, which an earlier command may have made a link.
		cleaned := filepath.Join(temp, ".user-"+filepath.Base(name))
		err = errors.Join(err, atomicfile.Write(cleaned, []byte(credential.WithoutCredentials(file))))
		pairs = append(pairs, variable+"="+cleaned)
	}
	return pairs, err
}

// gitPath matches the settings of git that name another file or folder.
var gitPath = regexp.MustCompile(`(?mi)^\s*(?:path|excludesFile|attributesFile|hooksPath|template|templateDir)\s*=\s*"?([^"\r\n#;]*[^"\s#;])`)

// gitSettings returns the user's settings for git, and the files that they name. Git does not run if it may not read one.
func gitSettings(home string) []string {
	folder := filepath.Join(cmp.Or(os.Getenv("XDG_CONFIG_HOME"), filepath.Join(home, ".config")), "git")
	configs := []string{filepath.Join(home, ".gitconfig"), filepath.Join(folder, "config"), os.Getenv("GIT_CONFIG_GLOBAL")}
	paths := append(under(folder, []string{"ignore", "attributes"}), configs...)
	for _, config := range configs {
		text, _ := os.ReadFile(config)
		for _, m := range gitPath.FindAllStringSubmatch(string(text), -1) {
			switch rest, inHome := strings.CutPrefix(m[1], "~/"); {
			case inHome:
				paths = append(paths, filepath.Join(home, rest))
			case filepath.IsAbs(rest):
				paths = append(paths, rest)
			default:
				paths = append(paths, filepath.Join(filepath.Dir(config), rest))
			}
		}
	}
	return paths
}

// cache is a place where a program keeps what it has built or downloaded.
type cache struct {
	path string
	// program, if it is installed, has the folder made. A confined command could not make it.
	program string
}

func (c cache) make() {
	if _, err := os.Lstat(c.path); err == nil || c.program == "" {
		return
	}
	if _, err := exec.LookPath(c.program); err == nil {
		_ = os.MkdirAll(c.path, 0o700) // the program itself says so if it cannot do without
	}
}

// otherCaches are the folders of the user's cache folder that are open if they exist. The rest of it may hold tokens.
var otherCaches = strings.Fields(`bazel black ccache composer deno gopls goimports mise node node-gyp pre-commit pylint
	pypoetry sccache staticcheck typescript virtualenv zig`)

// caches returns the build caches of the first home, where the environment puts them.
func caches(homes []string) (all []cache) {
	if len(homes) == 0 {
		return nil
	}
	at := func(variable string, otherwise ...string) string {
		return cmp.Or(os.Getenv(variable), filepath.Join(otherwise...))
	}
	home := homes[0]
	folder, data := at("XDG_CACHE_HOME", home, ".cache"), at("XDG_DATA_HOME", home, ".local/share")
	goSettings := at("GOENV", at("XDG_CONFIG_HOME", home, ".config"), "go/env")
	goAt := func(variable string, otherwise ...string) string {
		return at(variable, cmp.Or(setting(goSettings, variable), filepath.Join(otherwise...)))
	}
	goPath, _, _ := strings.Cut(goAt("GOPATH", home, "go"), string(filepath.ListSeparator))
	npm := cmp.Or(os.Getenv("NPM_CONFIG_CACHE"), setting(filepath.Join(home, ".npmrc"), "cache"), filepath.Join(home, ".npm"))
	cargo, gradle := at("CARGO_HOME", home, ".cargo"), at("GRADLE_USER_HOME", home, ".gradle")
	all = []cache{
		{goAt("GOCACHE", folder, "go-build"), "go"}, {goAt("GOMODCACHE", goPath, "pkg/mod"), "go"}, {filepath.Join(goPath, "pkg/sumdb"), "go"},
		{goAt("GOTMPDIR"), ""}, {at("GOLANGCI_LINT_CACHE", folder, "golangci-lint"), "golangci-lint"},
		{at("npm_config_cache", npm), "npm"}, {at("YARN_CACHE_FOLDER", folder, "yarn"), "yarn"}, {filepath.Join(home, ".yarn/berry"), "yarn"},
		{filepath.Join(data, "pnpm/store"), "pnpm"}, {filepath.Join(folder, "pnpm"), "pnpm"}, {filepath.Join(home, ".bun/install/cache"), "bun"},
		{at("PIP_CACHE_DIR", folder, "pip"), "pip"}, {at("UV_CACHE_DIR", folder, "uv"), "uv"},
		{filepath.Join(cargo, "registry"), "cargo"}, {filepath.Join(cargo, "git"), "cargo"}, {at("CARGO_TARGET_DIR"), "cargo"},
		{filepath.Join(home, ".m2/repository"), "mvn"}, {filepath.Join(home, ".m2/wrapper"), ""}, {filepath.Join(home, ".nuget/packages"), "dotnet"},
	}
	for _, path := range slices.Concat(
		under(folder, otherCaches),
		under(cargo, []string{".package-cache", ".package-cache-mutate", ".global-cache"}),
		under(gradle, []string{"caches", "wrapper", "daemon", "native", "jdks", "notifications", "workers", ".tmp"}),
	) {
		all = append(all, cache{path: path})
	}
	return slices.DeleteFunc(all, func(c cache) bool { return !filepath.IsAbs(c.path) })
}

// setting reads a value from a file of NAME=VALUE lines, or is empty.
func setting(file, name string) string {
	text, _ := os.ReadFile(file)
	for line := range strings.Lines(string(text)) {
		if key, value, _ := strings.Cut(line, "="); strings.TrimSpace(key) == name {
			return strings.TrimSpace(value)
		}
	}
	return ""
}

// sharedMemory is what Python's multiprocessing and browsers need to write in.
const sharedMemory = "/dev/shm"
