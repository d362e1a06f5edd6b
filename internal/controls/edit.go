package controls

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/controls/merge"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/internal/strictyaml"
)

// ErrNoSuchControl means that an edit names something that the policy does not have.
var ErrNoSuchControl = errors.New("the policy has no such control")

// Edit is one change to a policy. Its path is the keys joined by dots, with a rule's name standing
// for the rule: budget.turns, drift.repeat, rules.no-push.then.
type Edit struct {
	path  string
	value *yaml.Node // nil to remove
	whole *Policy
}

// Set gives the key at path a value, written in YAML.
func Set(path, value string) (Edit, error) {
	if last := path[strings.LastIndex(path, ".")+1:]; (last == "when" || last == "message") && !isQuoted(value) {
		return Edit{path: path, value: &yaml.Node{Kind: yaml.ScalarNode, Value: value}}, nil // prose and CEL are seldom valid YAML
	}
	if strings.TrimSpace(value) == "" {
		return Edit{}, eventlog.Invalid(fmt.Errorf("%s: no value is given", path))
	}
	node, err := parseTree([]byte(value))
	if err != nil {
		return Edit{}, eventlog.Invalid(fmt.Errorf("%s: %w", path, err))
	}
	return Edit{path: path, value: node}, nil
}

func isQuoted(value string) bool {
	node, err := parseTree([]byte(value))
	return err == nil && node.Kind == yaml.ScalarNode && strings.ContainsAny(value[:1], `'"`)
}

// Without removes the control or key at path.
func Without(path string) Edit { return Edit{path: path} }

// Replace puts another policy in place of the whole.
func Replace(p *Policy) Edit { return Edit{whole: p} }

// With returns a copy of the policy with the edits made, in order. The result is checked as a file is. An error is an [eventlog.ErrInvalid].
func (p *Policy) With(edits ...Edit) (*Policy, error) {
	edited, err := p.with(edits)
	return edited, eventlog.Invalid(err)
}

func (p *Policy) with(edits []Edit) (*Policy, error) {
	for i, e := range slices.Backward(edits) {
		if e.whole != nil {
			return e.whole.with(edits[i+1:])
		}
	}
	if len(edits) == 0 {
		return p, nil
	}
	root, err := parseTree([]byte(p.text))
	if err != nil {
		return nil, err
	}
	for _, e := range edits {
		if err := e.apply(root); errors.Is(err, ErrNoSuchControl) {
			return nil, fmt.Errorf("%s: %w; it has %s", e.path, err, strings.Join(p.Controls(), ", "))
		} else if err != nil {
			return nil, fmt.Errorf("%s: %w", e.path, err)
		}
	}
	return compile(withoutLines(root))
}

// withoutLines copies a tree, so that errors do not point at lines that the user never saw.
func withoutLines(node *yaml.Node) *yaml.Node {
	clone := *node
	clone.Line, clone.Content = 0, make([]*yaml.Node, len(node.Content))
	for i, child := range node.Content {
		clone.Content[i] = withoutLines(child)
	}
	return &clone
}

// keys splits the edit's path. The glob of a model may contain dots, so after one only a known last key is split off.
func (e Edit) keys() []string {
	for table, row := range map[string]reflect.Type{"prices": reflect.TypeFor[price](), "system.rates": reflect.TypeFor[modelRate]()} {
		model, ok := strings.CutPrefix(e.path, table+".")
		if !ok {
			continue
		}
		if dot := strings.LastIndex(model, "."); dot >= 0 && slices.Contains(strictyaml.Keys(row), model[dot+1:]) {
			return append(strings.Split(table, "."), model[:dot], model[dot+1:])
		}
		return append(strings.Split(table, "."), model)
	}
	return strings.Split(e.path, ".")
}

func (e Edit) apply(node *yaml.Node) error {
	keys := e.keys()
	for depth, key := range keys {
		inRules, last := depth == 1 && keys[0] == "rules", depth == len(keys)-1
		if !inRules && node.Kind != yaml.MappingNode {
			return fmt.Errorf("%s has no keys", strings.Join(keys[:depth], "."))
		}
		first, value := find(node, key)
		switch {
		case value < 0 && (e.value == nil || inRules && !last):
			return ErrNoSuchControl
		case value < 0:
			value = add(node, key, depth == 0 && key == "rules")
		case last && e.value == nil:
			node.Content = slices.Delete(node.Content, first, value+1)
			return nil
		}
		if last {
			node.Content[value] = withoutLines(e.value)
		}
		node = node.Content[value]
		if last && inRules && node.Kind == yaml.MappingNode && strictyaml.Index(node, "name") < 0 {
			node.Content = append(node.Content, scalar("name"), scalar(key))
		}
	}
	return nil
}

// find returns the indexes of a key and of its value in a mapping. In the list of rules, both are the index of the rule
// with that name. They are -1 if there is no match.
func find(node *yaml.Node, key string) (first, value int) {
	if i := strictyaml.Index(node, key); i >= 0 {
		return i, i + 1
	}
	i := slices.IndexFunc(node.Content, func(rule *yaml.Node) bool {
		name := strictyaml.Index(rule, "name")
		return node.Kind == yaml.SequenceNode && name >= 0 && rule.Content[name+1].Value == key
	})
	return i, i
}

// add appends an empty value for key, and returns its index.
func add(node *yaml.Node, key string, isList bool) int {
	if node.Kind == yaml.MappingNode {
		node.Content = append(node.Content, scalar(key))
	}
	value := &yaml.Node{Kind: yaml.MappingNode}
	if isList {
		value.Kind = yaml.SequenceNode
	}
	node.Content = append(node.Content, value)
	return len(node.Content) - 1
}

func scalar(text string) *yaml.Node { return &yaml.Node{Kind: yaml.ScalarNode, Value: text} }

// ReapplyAmendments applies a session's amendments to its agent's current policy. All policies are JSON text, as
// sessions record them. The result depends on nothing else, so runtimes with different policies can take turns at a
// session without losing an amendment. conflicts names what both sides have changed, where the safer result is taken.
func ReapplyAmendments(agentPolicy string, amendments []fold.Amendment) (text string, conflicts []string, err error) {
	return merge.Amendments(agentPolicy, amendments, func(text []byte) (string, error) {
		p, err := parse(text)
		if err != nil {
			return "", err
		}
		return p.text, nil
	})
}
