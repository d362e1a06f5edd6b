// Package cassette reads, for tests, the exchanges with model APIs that other projects have recorded.
package cassette

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"

	"github.com/go-json-experiment/json"
	"go.yaml.in/yaml/v3"
)

// Exchange is a recorded request, if it was kept, and its response. The body is stored decoded.
type Exchange struct {
	// File is a path below the folder of recordings. Its first element names the API.
	File    string
	Request string
	Status  int
	Header  http.Header
	Body    string
}

// All reads every file that the SOURCES.tsv of a folder lists.
func All(folder string) (all []Exchange, err error) {
	sources, err := os.ReadFile(filepath.Join(folder, "SOURCES.tsv"))
	if err != nil {
		return nil, err
	}
	for line := range strings.Lines(string(sources)) {
		file, _, _ := strings.Cut(line, "\t")
		if !strings.Contains(file, "/") { // It is the heading.
			continue
		}
		data, err := os.ReadFile(filepath.Join(folder, file))
		if err != nil {
			return nil, err
		}
		exchanges, err := Parse(file, string(data))
		if err != nil {
			return nil, fmt.Errorf("%s: %w", file, err)
		}
		all = append(all, exchanges...)
	}
	return all, nil
}

// Parse reads the exchanges of one file, whose name gives its format.
func Parse(file, data string) ([]Exchange, error) {
	switch {
	case strings.HasSuffix(file, ".chunks.txt"):
		return fromPayloads(file, data), nil
	case strings.HasSuffix(file, ".yaml"), strings.HasSuffix(file, ".yml"):
		return fromYAML(file, data)
	}
	return []Exchange{{File: file, Status: http.StatusOK, Body: data}}, nil
}

// fromPayloads frames events that were kept one to a line.
func fromPayloads(file, data string) (exchanges []Exchange) {
	for line := range strings.Lines(data) {
		if len(exchanges) == 0 || strings.HasPrefix(line, `{"type":"response.created"`) {
			exchanges = append(exchanges, Exchange{File: file, Status: http.StatusOK})
		}
		exchanges[len(exchanges)-1].Body += "data: " + strings.TrimSpace(line) + "\n\n"
	}
	return exchanges
}

// half is a request or a response, as any of four recorders writes it.
type half struct {
	Body    yaml.Node
	Parsed  any `yaml:"parsed_body"`
	Code    int
	Status  yaml.Node
	Headers map[string][]string
	Header  []struct{ Name, Value string }
}

type interaction struct{ Request, Response half }

func fromYAML(file, data string) (exchanges []Exchange, err error) {
	for decoder := yaml.NewDecoder(strings.NewReader(data)); ; {
		var document struct {
			Interactions []interaction
			HTTP         []interaction `yaml:"http_interactions"`
			When, Then   *half
		}
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return exchanges, nil
		} else if err != nil {
			return nil, err
		}
		if document.When != nil {
			document.Interactions = []interaction{{*document.When, *document.Then}}
		}
		for _, i := range append(document.Interactions, document.HTTP...) {
			request, badRequest := i.Request.body()
			status, badStatus := i.Response.status()
			body, badBody := i.Response.body()
			if err := cmp.Or(badRequest, badStatus, badBody); err != nil {
				return nil, err
			}
			exchanges = append(exchanges, Exchange{file, request, cmp.Or(status, http.StatusOK), i.Response.header(), body})
		}
	}
}

func (h half) body() (string, error) {
	if h.Parsed != nil {
		data, err := json.Marshal(h.Parsed, json.Deterministic(true))
		return string(data), err
	}
	body := struct{ String yaml.Node }{h.Body}
	if h.Body.Kind == yaml.MappingNode {
		if err := h.Body.Decode(&body); err != nil {
			return "", err
		}
	}
	if !strings.HasSuffix(body.String.Tag, "binary") {
		return body.String.Value, nil
	}
	data, err := base64.StdEncoding.DecodeString(body.String.Value)
	return string(data), err
}

func (h half) status() (code int, err error) {
	status := struct{ Code int }{h.Code}
	if h.Status.Kind == yaml.MappingNode {
		err = h.Status.Decode(&status)
	} else if h.Code == 0 {
		err = h.Status.Decode(&status.Code)
	}
	return status.Code, err
}

func (h half) header() http.Header {
	header := http.Header{}
	for name, values := range h.Headers {
		header[http.CanonicalHeaderKey(name)] = values
	}
	for _, field := range h.Header {
		header.Add(field.Name, field.Value)
	}
	return header
}
