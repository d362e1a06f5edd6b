package control

import (
	"errors"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/agentlog/agentlog/internal/canonical"
)

type completion struct {
	reasonBody
	Result jsontext.Value `json:"result"`
	Error  *string        `json:"error"`
}

func (h *Handler) complete(x *exchange, body completion) error {
	result, err := body.result()
	if err != nil {
		return err
	}
	return h.operator.Complete(x.Context(), x.session(), x.PathValue("call"), result, body.of(x)...)
}

// result gives the model a string as its text, and any other value as JSON. That JSON is compact and its members are
// sorted, so that a sender's retry is the same completion however it is laid out.
func (c completion) result() (any, error) {
	hasResult := len(c.Result) > 0 && c.Result.Kind() != 'n'
	switch {
	case hasResult == (c.Error != nil):
		return nil, refusal(codeInvalid, "a completion needs either a result or an error")
	case !hasResult && *c.Error == "":
		return nil, refusal(codeInvalid, "error: say what went wrong, since the model is shown it")
	case !hasResult:
		return errors.New(*c.Error), nil
	case c.Result.Kind() != '"':
		return canonical.JSON(string(c.Result)), nil
	}
	var text string
	if err := json.Unmarshal(c.Result, &text); err != nil {
		return nil, refusal(codeInvalid, "result: %v", err)
	}
	return text, nil
}
