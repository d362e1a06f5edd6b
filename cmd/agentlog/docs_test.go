package main_test

// The docs tests hold README.md and every page under docs/ to the product. A code block's language says how:
//
//	sh     is run, in order, in a folder of the page's own. A command exits with 0, or as "# exits with N" says.
//	bash   cannot run in a test. Its commands, flags, packages and test names must exist.
//	text   is the output of the sh block before it. A line of "…" stands for any lines.
//	jsonc  is part of that output. "..." stands for any value.
//	yaml   is a policy if it has a default, expectations if it lists some, and else an agent file.
//	       With "# NAME.yaml" first, later commands have it.
//	go     is part of a package's example, or compiles by itself.
//	js     is for a browser. It must parse, if there is a node to ask.
//
// A block with no language is a diagram.

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/agentfile"
	"github.com/agentlog/agentlog/replay/expect"
	"github.com/agentlog/agentlog/runtime/policy"
)

// docPage is named by its path from the root.
type docPage struct{ name, text string }

type docBlock struct {
	language, text string
	line           int // of its text
}

// repository has the text of the files that the docs describe, by their paths from the root.
var repository = sync.OnceValue(func() map[string]string {
	files, tree := map[string]string{}, os.DirFS(root)
	check(fs.WalkDir(tree, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
		case entry.IsDir() && name != "." && strings.HasPrefix(entry.Name(), "."):
			return fs.SkipDir
		case slices.Contains([]string{".go", ".md", ".yaml"}, path.Ext(name)) && !strings.HasPrefix(name, "cmd/agentlog/docs_"):
			files[name] = strings.ReplaceAll(string(must(fs.ReadFile(tree, name))), "\r\n", "\n")
		}
		return err
	}))
	return files
})

func manual() (pages []docPage) {
	for name, text := range repository() {
		if name == "README.md" || strings.HasPrefix(name, "docs/") {
			pages = append(pages, docPage{name, text})
		}
	}
	slices.SortFunc(pages, func(a, b docPage) int { return strings.Compare(a.name, b.name) })
	return pages
}

var (
	docFence   = regexp.MustCompile("(?ms)^```(\\S*)\n(.*?)^```$")
	docSpan    = regexp.MustCompile("`([^`\n]+)`")
	docLink    = regexp.MustCompile(`\]\(([^)]*)\)`)
	docHeading = regexp.MustCompile(`(?m)^#+ (.*)$`)
)

func (p docPage) blocks() (blocks []docBlock) {
	for _, at := range docFence.FindAllStringSubmatchIndex(p.text, -1) {
		blocks = append(blocks, docBlock{p.text[at[2]:at[3]], p.text[at[4]:at[5]], 1 + strings.Count(p.text[:at[4]], "\n")})
	}
	return blocks
}

func (p docPage) prose() string { return docFence.ReplaceAllString(p.text, "") }

func (p docPage) spans() []string { return captures(docSpan, p.prose()) }

func captures(pattern *regexp.Regexp, text string) (found []string) {
	for _, match := range pattern.FindAllStringSubmatch(text, -1) {
		found = append(found, match[1])
	}
	return found
}

func fenced(language, text string) string { return "```" + language + "\n" + text + "\n```\n" }

// requireOfDocs requires that every page passes a check, and that each of the wrong texts fails it.
func requireOfDocs(t *testing.T, faults func(docPage) error, wrong ...string) {
	t.Helper()
	if repository()["properties/peers/workload.go"] == "" {
		t.Skip("the manual describes a checkout, and the module cache lacks properties/peers")
	}
	for _, page := range manual() {
		if err := faults(page); err != nil {
			t.Errorf("%s: %v", page.name, err)
		}
	}
	for _, text := range wrong {
		if faults(docPage{"docs/wrong.md", text}) == nil {
			t.Errorf("the check lets this pass:\n%s", text)
		}
	}
}

func TestDocsHaveNoBlockThatEscapesTheTests(t *testing.T) {
	requireOfDocs(t, func(p docPage) (err error) {
		if strings.Contains(p.prose(), "```") {
			return errors.New("a code block is indented, or is not closed")
		}
		for _, b := range p.blocks() {
			if !slices.Contains([]string{"", "sh", "bash", "text", "jsonc", "yaml", "go", "js"}, b.language) {
				err = errors.Join(err, fmt.Errorf("line %d: no test reads %s", b.line, b.language))
			}
		}
		return err
	}, fenced("shell", "agentlog list"), "  "+fenced("sh", "agentlog list"))
}

func TestDocsPoliciesAndAgentFilesParse(t *testing.T) {
	file := filepath.Join(t.TempDir(), "agent.yaml")
	requireOfDocs(t, func(p docPage) (all error) {
		for _, b := range p.blocks() {
			var err error
			switch {
			case b.language != "yaml":
			case strings.Contains("\n"+b.text, "\ndefault:"):
				_, err = policy.Parse([]byte(b.text))
			case strings.Contains("\n"+b.text, "\nexpectations:"):
				check(os.WriteFile(file, []byte(b.text), 0o600))
				_, err = expect.Load(file)
			default:
				check(os.WriteFile(file, []byte(b.text), 0o600))
				_, err = agentfile.Load(file)
			}
			if err != nil {
				all = errors.Join(all, fmt.Errorf("line %d: %w", b.line, err))
			}
		}
		return all
	}, fenced("yaml", "default: ask\nbudget: {turn: 1}"), fenced("yaml", "engine: openai:gpt-5"))
}

func TestDocsJavaScriptParses(t *testing.T) {
	if _, err := exec.LookPath("node"); err != nil {
		t.Skip("there is no node on PATH")
	}
	requireOfDocs(t, func(p docPage) (all error) {
		for _, b := range p.blocks() {
			if b.language != "js" {
				continue
			}
			node := exec.CommandContext(t.Context(), "node", "--check")
			node.Stdin = strings.NewReader(b.text)
			if said, err := node.CombinedOutput(); err != nil {
				all = errors.Join(all, fmt.Errorf("line %d: %w: %s", b.line, err, said))
			}
		}
		return all
	}, fenced("js", "on(() => {"))
}

// anchors are as GitHub makes them.
func (p docPage) anchors() (anchors []string) {
	marks := regexp.MustCompile(`[^\pL\pN _-]`)
	for _, heading := range captures(docHeading, p.prose()) {
		anchors = append(anchors, strings.ReplaceAll(marks.ReplaceAllString(strings.ToLower(heading), ""), " ", "-"))
	}
	return anchors
}

func inRepository(name string) bool {
	_, err := os.Stat(filepath.Join(root, name))
	return err == nil
}

func TestDocsLinksLeadSomewhere(t *testing.T) {
	requireOfDocs(t, func(p docPage) (err error) {
		for _, link := range captures(docLink, p.prose()) {
			file, anchor, anchored := strings.Cut(link, "#")
			target := p
			if file != "" {
				target.name = path.Join(path.Dir(p.name), file)
				target.text = repository()[target.name]
			}
			if !strings.HasPrefix(link, "https://") && (file != "" && !inRepository(target.name) || anchored && !slices.Contains(target.anchors(), anchor)) {
				err = errors.Join(err, fmt.Errorf("%s leads nowhere", link))
			}
		}
		return err
	}, "[a](gone.md)", "[a](replay.md#gone)", "# Here\n[a](#there)")
}

func TestDocsPagesAreAllInTheREADMEsTable(t *testing.T) {
	_, table, _ := strings.Cut(repository()["README.md"], "\n| Page |")
	requireOfDocs(t, func(p docPage) error {
		if p.name != "README.md" && !strings.Contains(table, "("+p.name+")") {
			return errors.New("it is not in the README's table")
		}
		return nil
	}, "# A page of its own")
}

func TestDocsPathsExist(t *testing.T) {
	ours := regexp.MustCompile(`^(\./)?(\.ci|cmd|docs|eventlog|fixtures|projector|properties|replay|runtime)/|\.go$`)
	requireOfDocs(t, func(p docPage) (err error) {
		for word := range strings.FieldsSeq(strings.Join(p.spans(), " ")) {
			if ours.MatchString(word) && !inRepository(word) {
				err = errors.Join(err, fmt.Errorf("there is no %s", word))
			}
		}
		return err
	}, "`runtime/gone.go`", "`go doc ./replay/gone`", "`decide.go`")
}

func TestDocsPagesThatCommentsNameExist(t *testing.T) {
	mention, mentions := regexp.MustCompile(`(?m)^\s*//.*\b(docs/[\w/-]+\.md)`), 0
	for name, text := range repository() {
		for _, page := range captures(mention, text) {
			if mentions++; !inRepository(page) {
				t.Errorf("%s names %s, which does not exist", name, page)
			}
		}
	}
	if mentions == 0 {
		t.Error("no comment was found to name a page")
	}
}

func TestDocsRoutesAreInTheOpenAPIDescription(t *testing.T) {
	route := regexp.MustCompile("`((?:GET|POST) /[^`]*)`")
	requireOfDocs(t, func(p docPage) (err error) {
		for _, named := range captures(route, p.prose()) {
			method, at, _ := strings.Cut(named, " ")
			described := regexp.MustCompile(`\n  ` + regexp.QuoteMeta(at) + `:\n(    .*\n)*    ` + strings.ToLower(method) + ":")
			if !described.MatchString(repository()["runtime/control/openapi.yaml"]) {
				err = errors.Join(err, fmt.Errorf("there is no route %s", named))
			}
		}
		return err
	}, "`GET /gone`", "`POST /stats`")
}
