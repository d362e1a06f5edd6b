package view

import "github.com/agentlog/agentlog/cmd/agentlog/internal/screen"

// ServeDocument is the JSON of serve, printed once it listens.
type ServeDocument struct {
	URL string `json:"url"`
	// Token is null if it came from the environment, and so is known.
	Token    *string `json:"token"`
	Source   string  `json:"source"`
	Agent    *string `json:"agent"`
	ReadOnly bool    `json:"read_only"`
}

// Serving says where to look.
func Serving(doc ServeDocument) *screen.Page {
	p, t, what := new(screen.Page), screen.Table{Indent: indent, Align: "ll"}, "Serving "+doc.Source
	if doc.Agent != nil {
		what += ", and driving the agent " + *doc.Agent
	}
	if doc.ReadOnly {
		what += ", read only"
	}
	p.Line(screen.Plain(what + ". Ctrl-C ends it."))
	link, token := doc.URL+"/", "that of $AGENTLOG_TOKEN"
	if doc.Token != nil {
		link, token = link+"#token="+*doc.Token, *doc.Token
	}
	t.Row(screen.Quiet("page"), screen.Name(link))
	t.Row(screen.Quiet("API"), screen.Plain(doc.URL+"/api/sessions"))
	t.Row(screen.Quiet("token"), screen.Plain(token))
	p.Table(&t)
	return p
}
