package trace

import (
	"maps"
	"slices"
	"strings"

	"github.com/agentlog/agentlog/internal/shell/internal/bash"
)

// maxStates bounds the branches that are kept apart, and maxVariables the variables that are remembered.
const maxStates, maxVariables = 8, 128

// state is what is known of a shell at one point of a script. It is never changed, so branches can share it.
type state struct {
	// vars lacks every variable whose value is unknown.
	vars map[string]variable
}

type variable struct {
	values   []string // several for an array
	exported bool
}

// The shell's own state is kept among the variables, under names that no script can assign to.
const (
	currentDir = "."
	dirStack   = "+"
	parameters = "@"
)

var startState = new(state).export(currentDir, startDir).export("PWD", startDir).export("HOME", "~")

func (s *state) values(name string) []string {
	if v, known := s.vars[name]; known {
		return v.values
	}
	return []string{bash.Unknown}
}

func (s *state) value(name string) string { return strings.Join(s.values(name), " ") }

func (s *state) dir() string { return s.value(currentDir) }

func (s *state) with(name string, v variable) *state {
	if _, known := s.vars[name]; !known && len(s.vars) >= maxVariables {
		return s
	}
	next := &state{map[string]variable{}}
	maps.Copy(next.vars, s.vars)
	next.vars[name] = v
	return next
}

func (s *state) set(name string, values ...string) *state {
	return s.with(name, variable{values, s.vars[name].exported})
}

func (s *state) export(name string, values ...string) *state {
	return s.with(name, variable{values, true})
}

// only returns a state with the variables that keep accepts.
func (s *state) only(keep func(name string, v variable) bool) *state {
	next := &state{maps.Clone(s.vars)}
	maps.DeleteFunc(next.vars, func(name string, v variable) bool { return !keep(name, v) })
	return next
}

func (s *state) forget(names ...string) *state {
	return s.only(func(name string, _ variable) bool { return !slices.Contains(names, name) })
}

// restore gives a variable the value that it had in an earlier state.
func (s *state) restore(name string, earlier *state) *state {
	if v, known := earlier.vars[name]; known {
		return s.with(name, v)
	}
	return s.forget(name)
}

// inherited is the state of a shell that this one starts.
func (s *state) inherited() *state {
	return s.only(func(_ string, v variable) bool { return v.exported })
}

func (s *state) chdir(name string) *state {
	dir := locate(s.dir(), name)
	return s.set("OLDPWD", s.dir()).export(currentDir, dir).export("PWD", dir)
}

func (v variable) equal(other variable) bool {
	return v.exported == other.exported && slices.Equal(v.values, other.values)
}

func (s *state) equal(other *state) bool {
	return s == other || maps.EqualFunc(s.vars, other.vars, variable.equal)
}

// common is what all the states agree on. There must be at least one.
func common(states []*state) *state {
	return states[0].only(func(name string, v variable) bool {
		return !slices.ContainsFunc(states, func(s *state) bool {
			other, known := s.vars[name]
			return !known || !v.equal(other)
		})
	})
}

// union joins lists of possible states. Too many are replaced by what they have in common.
func union(lists ...[]*state) (states []*state) {
	all := slices.Concat(lists...)
	for _, s := range all {
		if !slices.ContainsFunc(states, s.equal) {
			states = append(states, s)
		}
		if len(states) > maxStates {
			return []*state{common(all)}
		}
	}
	return states
}
