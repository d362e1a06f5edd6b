package modelserver

import (
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"image"
	"image/gif"
	_ "image/jpeg" // for image.Decode
	_ "image/png"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	_ "golang.org/x/image/webp"

	"github.com/agentlog/agentlog/internal/lru"
	"github.com/agentlog/agentlog/internal/media"
)

// The limits that the providers publish. Anthropic's on items is that of a model with a window of 200,000 tokens.
const (
	anthropicItems, anthropicImageBytes = 100, 5 << 20 // in base64
	anthropicSide                       = 8000
	manyImages, manyImagesSide          = 20, 2000
	openAIImages                        = 500
)

// part has the fields in which any of the APIs holds media, or further parts.
type part struct {
	Type    string         `json:"type"`
	Content jsontext.Value `json:"content"`
	Output  jsontext.Value `json:"output"`
	Source  struct {
		MediaType string `json:"media_type"`
		Data      string `json:"data"`
	} `json:"source"`
	ImageURL jsontext.Value `json:"image_url"`
}

// attachment is an image or a PDF in a request. One that is given by a link has no data.
type attachment struct {
	isImage       bool
	kind, encoded string
}

func attachmentsIn(list jsontext.Value) (found []attachment) {
	var parts []part
	if list.Kind() != '[' || json.Unmarshal(list, &parts) != nil { // the API's own check says what is wrong
		return nil
	}
	for _, p := range parts {
		switch p.Type {
		case "image", "document":
			found = append(found, attachment{p.Type == "image", p.Source.MediaType, p.Source.Data})
		case "image_url", "input_image":
			var link struct {
				URL string `json:"url"`
			}
			if json.Unmarshal(p.ImageURL, &link.URL) != nil {
				_ = json.Unmarshal(p.ImageURL, &link) // Chat has it in an object
			}
			kind, encoded, _ := strings.Cut(strings.TrimPrefix(link.URL, "data:"), ";base64,")
			found = append(found, attachment{true, kind, encoded})
		default:
			found = append(append(found, attachmentsIn(p.Content)...), attachmentsIn(p.Output)...)
		}
	}
	return found
}

// checkMedia says why the API at a path would refuse the images and PDFs of a request.
func checkMedia(path string, body []byte) error {
	var request struct {
		Messages jsontext.Value `json:"messages"`
		Input    jsontext.Value `json:"input"`
	}
	if err := json.Unmarshal(body, &request); err != nil {
		return err
	}
	all := append(attachmentsIn(request.Messages), attachmentsIn(request.Input)...)
	images, pages, longest, isAnthropic := 0, 0, 0, path == "/v1/messages"
	for _, a := range all {
		facts := a.inspect()
		switch {
		case facts.err != nil:
			return facts.err
		case !a.isImage:
			pages += facts.pages
			continue
		case isAnthropic && len(a.encoded) > anthropicImageBytes:
			return fmt.Errorf("image exceeds 5 MB maximum: %d bytes > %d bytes", len(a.encoded), anthropicImageBytes)
		case !isAnthropic && facts.animated:
			return errors.New("an animated GIF is not supported")
		}
		images, longest = images+1, max(longest, facts.side)
	}
	switch {
	case !isAnthropic && images > openAIImages:
		return fmt.Errorf("exceeded maximum number of images (%d) allowed in the request", openAIImages)
	case !isAnthropic:
		return nil
	case images+pages > anthropicItems:
		return fmt.Errorf("too much media: %d document pages + %d images > %d", pages, images, anthropicItems)
	case longest > anthropicSide:
		return fmt.Errorf("at least one of the image dimensions exceed max allowed size: %d pixels", anthropicSide)
	case images > manyImages && longest > manyImagesSide:
		return fmt.Errorf("at least one of the image dimensions exceed max allowed size for many-image requests: %d pixels", manyImagesSide)
	}
	return nil
}

// mediaFacts are what a provider finds in a file.
type mediaFacts struct {
	side, pages int
	animated    bool
	err         error
}

// inspected saves decoding each image again for each request.
var inspected = lru.New[[sha256.Size]byte, mediaFacts](4096)

func (a attachment) inspect() mediaFacts {
	if a.encoded == "" {
		return mediaFacts{pages: 1}
	}
	key := sha256.Sum256([]byte(a.kind + a.encoded))
	facts, known := inspected.Get(key)
	if !known {
		facts = a.decode()
		inspected.Add(key, facts)
	}
	return facts
}

// decode is as strict as the standard library's decoders. It reads only the header of a WebP, which may be animated,
// and of an image that is too large for any API.
func (a attachment) decode() mediaFacts {
	data, err := base64.StdEncoding.DecodeString(a.encoded)
	if err != nil || !a.isImage {
		return mediaFacts{pages: media.Pages(data), err: err}
	}
	config, format, err := image.DecodeConfig(bytes.NewReader(data))
	facts := mediaFacts{side: max(config.Width, config.Height)}
	switch {
	case err != nil:
	case a.kind != "image/"+format:
		err = fmt.Errorf("it is not of the type %s", a.kind)
	case format == "webp" || facts.side > anthropicSide:
	case format == "gif":
		var frames *gif.GIF
		frames, err = gif.DecodeAll(bytes.NewReader(data))
		facts.animated = err == nil && len(frames.Image) > 1
	default:
		_, _, err = image.Decode(bytes.NewReader(data))
	}
	if err != nil {
		facts.err = fmt.Errorf("could not process image: %w", err)
	}
	return facts
}
