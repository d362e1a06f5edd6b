package worktree

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/agentlog/agentlog/runtime/internal/process"
)

// The git commands in this package are not confined and no policy sees them, so they must run nothing that a role could
// have written. They never read the worktree's .git file or its target, and never enter a nested repository. They run
// no program that the configuration names, since that may be a script of the project.

const (
	gitTimeout   = 5 * time.Minute
	maxGitOutput = 64 << 20
)

var fixedSettings = []string{
	"core.hooksPath=" + os.DevNull, "core.fsmonitor=false", "submodule.recurse=false", "gc.auto=0", "maintenance.auto=false",
}

// ownIndexSettings keep the user's choices for their own index from applying to one of the team's.
var ownIndexSettings = []string{"core.sparseCheckout=false", "core.splitIndex=false", "core.ignoreStat=false"}

// otherRepository lists the variables that git sets for its hooks, and that would name another repository.
var otherRepository = []string{
	"GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_PREFIX", "GIT_OBJECT_DIRECTORY",
}

// invocation says where a git command runs. The zero value is the user's checkout, with their index and objects.
type invocation struct {
	files   string // another folder to take for the checkout
	index   string // another index file
	objects string // another folder for new objects
	stdin   string
	env     []string
}

func (in invocation) reading(text string) invocation {
	in.stdin = text
	return in
}

func (p *project) git(ctx context.Context, args ...string) (string, error) {
	return p.run(ctx, invocation{}, args...)
}

// line is for a command whose output is one line.
func (p *project) line(ctx context.Context, in invocation, args ...string) (string, error) {
	out, err := p.run(ctx, in, args...)
	return strings.TrimSuffix(out, "\n"), err
}

func (p *project) run(ctx context.Context, in invocation, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, gitTimeout)
	defer cancel()
	settings := slices.Concat(fixedSettings, p.disabled)
	env := append([]string{"LC_ALL=C", "GIT_OPTIONAL_LOCKS=0", "GIT_LITERAL_PATHSPECS=1"}, in.env...)
	if p.top != "" {
		env = append(env, "GIT_DIR="+p.gitDir, "GIT_WORK_TREE="+cmp.Or(in.files, p.top))
	}
	if in.index != "" {
		settings, env = append(settings, ownIndexSettings...), append(env, "GIT_INDEX_FILE="+in.index)
	}
	if in.objects != "" {
		env = append(env, "GIT_OBJECT_DIRECTORY="+in.objects)
	}
	argv := []string{"git"}
	for _, setting := range settings {
		argv = append(argv, "-c", setting)
	}
	cmd := process.Command(ctx, cmp.Or(in.files, p.top, p.dir), p.secrets, append(argv, args...)...)
	cmd.Env = append(slices.DeleteFunc(cmd.Env, func(variable string) bool {
		name, _, _ := strings.Cut(variable, "=")
		return slices.Contains(otherRepository, name)
	}), env...)
	var out, complaint boundedBuffer
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(in.stdin), &out, &complaint
	if err := cmd.Run(); err != nil {
		return "", fmt.Errorf("git %s: %.2000s (%w)", args[0], strings.TrimSpace(complaint.text.String()), err)
	}
	return out.text.String(), nil
}

// ignoreExit1 drops the error of a git command that exits with 1, which is how git answers "no" or "none".
func ignoreExit1(out string, err error) (string, error) {
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.ExitCode() == 1 {
		return "", nil
	}
	return out, err
}

// storageFilter matches the filters of git-lfs and git-crypt. They are installed programs that run nothing of the
// project's, and without them its files would be stored wrongly.
var storageFilter = regexp.MustCompile(`^"?git-(lfs|crypt)"? (clean|smudge|filter-process)( --skip| --| %f)*$`)

// disablePrograms turns off the filters and hooks that the configuration names at this moment.
func (p *project) disablePrograms(ctx context.Context) error {
	p.disabled, p.requiredFilters = nil, nil
	out, err := ignoreExit1(p.git(ctx, "config", "-z", "--get-regexp", `^(filter|hook)\..+\.`))
	required, off := map[string]bool{}, map[string]bool{}
	for _, setting := range split(out) {
		key, value, _ := strings.Cut(setting, "\n")
		if strings.Contains(key, "=") {
			return fmt.Errorf("git's setting %q cannot be turned off, since it has = in its name", key)
		}
		dot := strings.LastIndex(key, ".")
		section, field := key[:dot], key[dot+1:]
		switch kind, name, _ := strings.Cut(section, "."); {
		case kind == "hook":
			p.disabled = append(p.disabled, section+".enabled=false")
		case kind == "filter" && field == "required":
			required[name] = value != "false"
		case kind == "filter" && !storageFilter.MatchString(value):
			off[name] = true
			p.disabled = append(p.disabled, key+"=", section+".required=false")
		}
	}
	for name := range off {
		if required[name] {
			p.requiredFilters = append(p.requiredFilters, name)
		}
	}
	return err
}

// join and split convert between a list and the form in which git's -z takes and gives it.
func join(list []string) string {
	if len(list) == 0 {
		return ""
	}
	return strings.Join(list, "\x00") + "\x00"
}

func split(out string) []string {
	return strings.FieldsFunc(out, func(r rune) bool { return r == 0 })
}

type boundedBuffer struct{ text bytes.Buffer }

func (b *boundedBuffer) Write(p []byte) (int, error) {
	if b.text.Len()+len(p) > maxGitOutput {
		return 0, fmt.Errorf("its output is longer than %d MiB", maxGitOutput>>20)
	}
	return b.text.Write(p)
}
