package ci

import (
	"encoding/xml"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/screen"
	"github.com/agentlog/agentlog/internal/sorting"
)

// Status is the result of a case.
type Status string

// The statuses. In JUnit an inconclusive case is skipped, and a noted one passes.
const (
	Passed       Status = "passed"
	Failed       Status = "failed"
	Inconclusive Status = "inconclusive"
	// Noted is a difference that does not by itself fail the check.
	Noted Status = "differs"
)

// Report is what a command found.
type Report struct {
	Title string
	// Summary is a few sentences. Cases has the check as a whole first, and then each session or pair.
	Summary []string
	Cases   []Case
	// Quotes follow the summary in Markdown, which has no row for a case that passed.
	Quotes []Quote
}

// Quote is a user's own text, between a label and a remark of ours.
type Quote struct{ Label, Text, Remark string }

// Case is one thing that was checked.
type Case struct {
	Name   string
	Status Status
	Detail []string
}

type (
	junitSuites struct {
		XMLName xml.Name   `xml:"testsuites"`
		Suite   junitSuite `xml:"testsuite"`
	}
	junitSuite struct {
		Name     string      `xml:"name,attr"`
		Tests    int         `xml:"tests,attr"`
		Failures int         `xml:"failures,attr"`
		Errors   int         `xml:"errors,attr"`
		Skipped  int         `xml:"skipped,attr"`
		Cases    []junitCase `xml:"testcase"`
		Out      string      `xml:"system-out,omitempty"`
	}
	junitCase struct {
		Class   string        `xml:"classname,attr"`
		Name    string        `xml:"name,attr"`
		Failure *junitMessage `xml:"failure"`
		Skipped *junitMessage `xml:"skipped"`
		Out     string        `xml:"system-out,omitempty"`
	}
	junitMessage struct {
		Message string `xml:"message,attr"`
		Text    string `xml:",chardata"`
	}
)

// JUnit renders the report as one test suite.
func (r *Report) JUnit() ([]byte, error) {
	suite := junitSuite{Name: screen.Clean(r.Title), Tests: len(r.Cases), Out: lines(r.Summary)}
	for _, c := range r.Cases {
		made := junitCase{Class: "agentlog", Name: screen.Clean(c.Name)}
		message := &junitMessage{Message: lines(c.Detail[:min(len(c.Detail), 1)]), Text: lines(c.Detail)}
		switch c.Status {
		case Failed:
			made.Failure, suite.Failures = message, suite.Failures+1
		case Inconclusive:
			made.Skipped, suite.Skipped = message, suite.Skipped+1
		default:
			made.Out = message.Text
		}
		suite.Cases = append(suite.Cases, made)
	}
	text, err := xml.MarshalIndent(junitSuites{Suite: suite}, "", "  ")
	return slices.Concat([]byte(xml.Header), text, []byte("\n")), err
}

func lines(texts []string) string {
	cleaned := make([]string, len(texts))
	for i, text := range texts {
		cleaned[i] = screen.Clean(text)
	}
	return strings.Join(cleaned, "\n")
}

// These limits keep the Markdown small enough for a comment on a pull request. The JUnit file has everything.
const maxRows, maxDetails, maxCell = 50, 3, 200

// Markdown renders the summary, and a table of the cases that did not simply pass, the failed ones first.
func (r *Report) Markdown() []byte {
	text := fmt.Appendf(nil, "## %s\n", literal(r.Title))
	for _, sentence := range r.Summary {
		text = fmt.Appendf(text, "\n%s\n", literal(sentence))
	}
	if len(r.Quotes) > 0 {
		text = append(text, '\n')
	}
	for _, q := range r.Quotes[:min(len(r.Quotes), maxRows)] {
		text = fmt.Appendf(text, "- **%s** %s %s\n", literal(q.Label), code(q.Text), literal(q.Remark))
	}
	order := []Status{Failed, Inconclusive, Noted}
	rows := slices.DeleteFunc(slices.Clone(r.Cases), func(c Case) bool { return c.Status == Passed })
	sorting.Stable(rows, func(a, b Case) int { return slices.Index(order, a.Status) - slices.Index(order, b.Status) })
	if len(rows) > 0 {
		text = append(text, "\n| Case | Result | Detail |\n|---|---|---|\n"...)
	}
	for _, c := range rows[:min(len(rows), maxRows)] {
		var details []string
		for _, detail := range c.Detail[:min(len(c.Detail), maxDetails)] {
			details = append(details, code(detail))
		}
		if more := len(c.Detail) - maxDetails; more > 0 {
			details = append(details, fmt.Sprintf("and %d more", more))
		}
		text = fmt.Appendf(text, "| %s | %s | %s |\n", code(c.Name), c.Status, strings.Join(details, "<br>"))
	}
	if more := len(rows) - maxRows; more > 0 {
		text = fmt.Appendf(text, "\nAnd %s more.\n", screen.Number(more))
	}
	return text
}

var markup = regexp.MustCompile("[\\\\`*_\\[\\]<>|&#~$@!]|^[-+=]")

// literal escapes text for Markdown.
func literal(text string) string {
	return markup.ReplaceAllString(screen.Clean(strings.TrimSpace(text)), `\$0`)
}

// code puts a session's own text in a code span, the one place where it cannot become a link or a mention.
func code(text string) string {
	return "`" + strings.NewReplacer("`", "'", "|", "¦").Replace(screen.Clip(text, maxCell)) + " `"
}
