package relay

import (
	"net/http"
	"strings"

	"github.com/agentlog/agentlog/internal/credential"
)

// SecretsOf returns the credentials in a request's headers and URL. Neither is ever stored, but an error, a prompt or a
// tool's result may repeat what they hold.
func SecretsOf(request *http.Request) []string {
	var found []string
	add := func(value string) { found = append(found, "KEY="+value) }
	for name, values := range request.Header {
		if !credential.MayBeName(name) || strings.HasSuffix(strings.ToLower(name), "idempotency-key") {
			continue
		}
		for _, value := range values {
			add(value[strings.LastIndexByte(value, ' ')+1:]) // A scheme such as Bearer is not part of the secret.
		}
	}
	for _, cookie := range request.Cookies() {
		add(cookie.Value)
	}
	for name, values := range request.URL.Query() {
		if credential.MayBeName(name) || name == "code" { // Azure Functions call their key a code.
			for _, value := range values {
				add(value)
			}
		}
	}
	user, password, _ := request.BasicAuth()
	if request.URL.User != nil {
		user = request.URL.User.Username()
		password, _ = request.URL.User.Password()
	}
	if password == "" { // The user's name is then a token.
		password = user
	}
	add(password)
	return credential.InEnvironment(found) // This leaves out the placeholders that local servers take, such as "ollama".
}
