package wire

import "net/http"

// AllowResend has net/http send a request again if a connection that it had kept from an earlier request closes before
// any answer. llama.cpp closes its connection after each stream without saying so, and any server may close an idle one.
// The header that it adds has no value, and so is not sent.
func AllowResend(header http.Header) {
	const name = "Idempotency-Key"
	if header[name] == nil {
		header[name] = nil
	}
}
