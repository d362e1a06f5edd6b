package wire

import (
	"cmp"
	"fmt"
	"net/http"
	"strings"
	"unicode"
)

// maxMessage bounds the text of an error, in characters.
const maxMessage = 1000

// WithRequestID gives any error the form of an [APIError]'s message: one short line, followed by the request's id if the
// response's header has one.
func WithRequestID(err error, header http.Header) error { return &requestError{err, requestID(header)} }

func requestID(header http.Header) string {
	return cmp.Or(header.Get("Request-Id"), header.Get("X-Request-Id"), header.Get("Apim-Request-Id"), header.Get("X-Amzn-Requestid"))
}

type requestError struct {
	err error
	id  string
}

func (e *requestError) Error() string { return describe(e.err.Error(), e.id) }

func (e *requestError) Unwrap() error { return e.err }

func describe(message, id string) string {
	if id == "" {
		return oneLine(message)
	}
	return fmt.Sprintf("%s (request %s)", oneLine(message), oneLine(id))
}

// oneLine puts text on one line of at most maxMessage characters. It cuts between words where it can, because half of a
// secret would escape masking.
func oneLine(text string) string {
	line := strings.Join(strings.FieldsFunc(text, func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) }), " ")
	short := fmt.Sprintf("%.*s", maxMessage, line)
	if len(short) == len(line) {
		return line
	}
	if space := strings.LastIndexByte(short, ' '); space > len(short)/2 {
		short = short[:space]
	}
	return short + " ..."
}
