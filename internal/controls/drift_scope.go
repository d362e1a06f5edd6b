package controls

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/controls/files"
	"github.com/agentlog/agentlog/internal/controls/when"
)

// scope limits which tools and files a task's calls may use, and until when. A key that is left out sets no limit.
type scope struct {
	Tools      patterns  `json:"tools"`
	Paths      locations `json:"paths"`
	WritePaths locations `json:"write_paths"`
	// Time runs from the session's start, whether or not it is working.
	Time  durationText `json:"time"`
	Until timestamp    `json:"until"`
	Then  escalation   `json:"then"`
}

func (s *scope) Check() error {
	if s.Tools == nil && s.Paths == nil && s.WritePaths == nil && s.Time == "" && s.Until == "" {
		return errors.New("needs tools, paths, write_paths, time or until")
	}
	return s.Then.valid()
}

func (s *scope) detect(in *detectorInput) string {
	def, _ := in.state.Tool(in.call.Tool)
	switch {
	case def.Builtin != "" || def.Ends != "" && def.Effect == eventlog.EffectRead: // a task must be able to end
		return ""
	case s.Tools != nil && !s.Tools.match(in.call.Tool):
		return "The tool " + in.call.Tool + " is outside the scope of this task. " + s.describeTools()
	}
	if found := s.pathOutside(in); found != "" {
		return found
	}
	if s.Time == "" && s.Until == "" {
		return ""
	}
	switch now := in.state.Now(); {
	case now == 0:
		in.missing = string(when.NoTimes)
	case s.Time != "" && now.Sub(in.subject.Began()).Duration() > s.Time.duration():
		return fmt.Sprintf("This task was to take at most %s, and that has passed.", s.Time)
	case s.Until != "" && now.Time().After(s.Until.time()):
		return fmt.Sprintf("This task was to end by %s, and that has passed.", s.Until)
	}
	return ""
}

func (s *scope) pathOutside(in *detectorInput) string {
	if s.Paths == nil && s.WritePaths == nil {
		return ""
	}
	call := when.Scope{Subject: in.subject, Call: in.call, Effect: in.policy.Effect(in.state, in.call.Tool)}
	touched, err := call.Touched()
	named, namedErr := call.Paths()
	err = cmp.Or(err, namedErr)
	if missing, ok := errors.AsType[when.Unrecorded](err); ok {
		in.missing = string(missing)
		return ""
	} else if err != nil {
		return fmt.Sprintf("It is not known whether the call's files are inside the scope of this task: %.200s.", err)
	}
	for _, f := range slices.Concat(named, touched) {
		if f.Guessed { // an argument such as linux/amd64 may be no file at all
			continue
		}
		if s.Paths != nil && !s.Paths.contain(f) {
			return outsideMessage(f, "The path") + s.Paths.describe("use")
		}
		if f.Write && s.WritePaths != nil && !s.WritePaths.contain(f) {
			return outsideMessage(f, "Changing") + s.WritePaths.describe("change")
		}
	}
	return ""
}

func outsideMessage(f files.File, subject string) string {
	if f.Unknown {
		return "The call names a file that is known only when it runs, and may be outside the scope of this task. Spell the path out. "
	}
	return fmt.Sprintf("%s %.200q is outside the scope of this task. ", subject, f.Path)
}

func (s *scope) describe() (limits []string) {
	if s == nil {
		return nil
	}
	if s.Tools != nil {
		limits = append(limits, s.describeTools())
	}
	if s.Paths != nil {
		limits = append(limits, s.Paths.describe("use"))
	}
	if s.WritePaths != nil {
		limits = append(limits, s.WritePaths.describe("change"))
	}
	return limits
}

func (s *scope) describeTools() string { return "You may use these tools: " + listed(s.Tools) + "." }

func listed[T ~string](items []T) string {
	names := make([]string, len(items))
	for i, item := range items {
		names[i] = string(item)
	}
	return cmp.Or(strings.Join(names, ", "), "none")
}

// location is a file or a folder with all that is in it, or a glob of them.
type location string

type locations []location

func (l location) Check() error { return files.CheckEntry(string(l)) }

func (ps locations) contain(f files.File) bool {
	return slices.ContainsFunc(ps, func(l location) bool { return f.Within(string(l)) })
}

func (ps locations) describe(verb string) string {
	return "You may " + verb + " these paths: " + listed(ps) + "."
}

// timestamp is a point in time as the file spells it.
type timestamp string

func (m timestamp) Check() error {
	if _, err := time.Parse(time.RFC3339, string(m)); err != nil {
		return fmt.Errorf("want a time with its zone, such as 2027-03-01T18:00:00Z, not %.40q", string(m))
	}
	return nil
}

func (m timestamp) time() time.Time {
	t, _ := time.Parse(time.RFC3339, string(m)) // it has been checked
	return t
}
