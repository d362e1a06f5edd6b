package model_test

import (
	"bytes"
	"context"
	"encoding/base64"
	"fmt"
	"image"
	"image/color"
	pngcodec "image/png"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/eventlog/logtest"
	"github.com/agentlog/agentlog/projector"
	"github.com/agentlog/agentlog/runtime"
	"github.com/agentlog/agentlog/runtime/policy"
	"github.com/agentlog/agentlog/runtime/runtimetest/modelserver"
)

// shaded is an image of one shade of grey, by which it can be told after scaling.
func shaded(width, height, shade int) eventlog.Block {
	var data strings.Builder
	_ = pngcodec.Encode(&data, image.NewPaletted(image.Rect(0, 0, width, height), color.Palette{color.Gray{Y: uint8(shade)}}))
	return media("image/png", "", "", data.String())
}

func pages(name string, n int, filler string) eventlog.Block {
	return media("", name, "", fmt.Sprintf("%%PDF-1.7\n<</Type/Pages/Kids[]/Count %d>>%s\n%%%%EOF", n, filler))
}

// pngsIn returns the PNGs of a request, in base64.
func pngsIn(body string) (pngs []string) {
	for text := range strings.SplitSeq(body, `"`) {
		if text = strings.TrimPrefix(text, "data:image/png;base64,"); strings.HasPrefix(text, "iVBORw0KGgo") {
			pngs = append(pngs, text)
		}
	}
	return pngs
}

// shadesIn tells the images in a request. known spares decoding one twice.
func shadesIn(t *testing.T, body string, known map[string]int) (shades []int) {
	for _, encoded := range pngsIn(body) {
		if _, has := known[encoded]; !has {
			pixels, err := pngcodec.Decode(base64.NewDecoder(base64.StdEncoding, strings.NewReader(encoded)))
			if err != nil {
				t.Fatal(err)
			}
			known[encoded] = int(color.GrayModel.Convert(pixels.At(0, 0)).(color.Gray).Y)
		}
		shades = append(shades, known[encoded])
	}
	return shades
}

func thinksAndLooks(modelserver.Request) modelserver.Answer {
	return modelserver.Answer{Reply: saying(thought("Let me look."), call("", "", "look", "{}"))}
}

// look takes a turn whose call gives these blocks.
func look(t *testing.T, m model, request *runtime.Request, blocks ...eventlog.Block) {
	t.Helper()
	turn(t, m, request)
	request.Messages[len(request.Messages)-1].Content[0].Result.Content = blocks
}

func TestASessionOf200ScreenshotsGoesOn(t *testing.T) {
	shots := 200
	if testing.Short() {
		shots = 45
	}
	screens := []eventlog.Block{shaded(2560, 1440, 0), shaded(2560, 1440, 1), shaded(2560, 1440, 2)}
	eachAPI(t, func(t *testing.T, a api) {
		server := modelserver.Start(t, func(r modelserver.Request) modelserver.Answer {
			if r.Turn > shots {
				return modelserver.Answer{Reply: saying(text("Done."))}
			}
			return thinksAndLooks(r)
		})
		taken := 0
		screenshot := runtime.Func("look", "", func(context.Context, runtime.Call, struct{}) (eventlog.Content, error) {
			taken++
			return eventlog.Content{screens[taken%len(screens)]}, nil
		})
		log := logtest.Open(t)
		agent := runtime.Agent{Name: "a", Model: a.model(setup{url: server.URL}), Policy: policy.MustParse("default: allow"), Tools: []runtime.Tool{screenshot}}
		rt, err := runtime.Open(t.Context(), log, agent)
		if err != nil {
			t.Fatal(err)
		}
		defer rt.Close()
		if end, err := rt.Send(t.Context(), "s", "Watch the screen."); err != nil || end.Text != "Done." || len(server.Requests()) != shots+1 {
			t.Fatalf("after %d requests: %+v, %v", len(server.Requests()), end, err)
		}

		known, before, changes := map[string]int{}, 0, 0
		for n, request := range server.Requests()[1:] {
			shades := shadesIn(t, request.Body, known)
			if len(shades) < min(n+1, 10) || shades[len(shades)-1] != (n+1)%len(screens) {
				t.Fatalf("after screenshot %d, the request shows %v", n+1, shades)
			}
			if leftOut := strings.Count(request.Body, "left out to make room"); leftOut != before {
				before, changes = leftOut, changes+1
			}
		}
		if changes == 0 || changes > shots/20 {
			t.Errorf("the start of the request changed %d times", changes)
		}
		wantIn(t, lastBody(server), "scaled from 2560x1440 to 2000x1125")
		state, err := projector.Load(t.Context(), log, "s")
		if err != nil || !bytes.Equal(state.Request().Messages[2].Content[0].Result.Content[0].Media.Data, screens[1].Media.Data) {
			t.Errorf("the log does not have the first screenshot as it was: %v", err)
		}
	})
}

func TestThinkingGoesBackUntilTheImagesBeforeItChange(t *testing.T) {
	eachClient(t, func(t *testing.T) {
		server := modelserver.Start(t, thinksAndLooks)
		m, request := messages.model(setup{url: server.URL}), hello()
		var thoughts []int
		for range 7 {
			look(t, m, &request, slices.Repeat([]eventlog.Block{shaded(2001, 1, 0)}, 10)...)
			thoughts = append(thoughts, strings.Count(lastBody(server), `"signature"`))
		}
		if want := []int{0, 1, 2, 3, 4, 0, 1}; !slices.Equal(thoughts, want) {
			t.Errorf("the requests held %v thoughts, want %v", thoughts, want)
		}
	})
}

// The first release sent images as they were, so its thinking is signed over images that are now scaled.
func TestASessionThatThe21stScreenshotStoppedGoesOn(t *testing.T) {
	eachClient(t, func(t *testing.T) {
		server := modelserver.Start(t, thinksAndLooks)
		m, request := messages.model(setup{url: server.URL}), hello()
		for range 21 {
			look(t, m, &request, shaded(2, 2, 0))
		}
		screenshot := shaded(2560, 1440, 0)
		for _, message := range request.Messages {
			if result := message.Content[0].Result; result != nil {
				result.Content = eventlog.Content{screenshot}
			}
		}
		look(t, m, &request, screenshot)
		turn(t, m, &request)
		if body := lastBody(server); len(pngsIn(body)) != 22 || strings.Count(body, `"signature"`) != 1 {
			t.Errorf("the request has %d images and %d thoughts", len(pngsIn(body)), strings.Count(body, `"signature"`))
		}
	})
}

func TestTheServerRefusesMediaAsTheAPIsDo(t *testing.T) {
	server := modelserver.Start(t, always(saying(text("fine"))))
	large, cut := shaded(2001, 1, 0), media("image/png", "", "", smallPNG()[:50])
	for want, blocks := range map[string][]eventlog.Block{
		"":                        slices.Repeat([]eventlog.Block{large}, 20),
		"many-image requests":     slices.Repeat([]eventlog.Block{large}, 21),
		"8000 pixels":             {shaded(8001, 1, 0)},
		"exceeds 5 MB":            {media("image/png", "", "", smallPNG()+strings.Repeat("x", 4<<20))},
		"100 document pages + 1":  {pages("", 100, ""), large},
		"could not process image": {cut},
	} {
		var content []string
		for _, b := range blocks {
			kind, mime := "image", b.Media.Type
			if mime == "" {
				kind, mime = "document", "application/pdf"
			}
			content = append(content, fmt.Sprintf(`{"type":%q,"source":{"type":"base64","media_type":%q,"data":%q}}`,
				kind, mime, base64.StdEncoding.EncodeToString(b.Media.Data)))
		}
		body := `{"model":"m","stream":true,"max_tokens":9,"messages":[{"role":"user","content":[` + strings.Join(content, ",") + `]}]}`
		post, _ := http.NewRequestWithContext(t.Context(), http.MethodPost, server.URL+"/v1/messages", strings.NewReader(body))
		response, err := http.DefaultClient.Do(post)
		if err != nil {
			t.Fatal(err)
		}
		_ = response.Body.Close()
		if got := server.Requests()[len(server.Requests())-1].Rejected; !strings.Contains(got, want) || (got == "") != (want == "") {
			t.Errorf("got the refusal %q, want %q", got, want)
		}
	}
}

func TestPDFsAreKeptWithinTheLimits(t *testing.T) {
	eachAPI(t, func(t *testing.T, a api) {
		server := modelserver.Start(t, thinksAndLooks)
		m, request := a.model(setup{url: server.URL}), hello()
		look(t, m, &request, pages("old.pdf", 60, ""))
		look(t, m, &request, pages("new.pdf", 60, ""), pages("book.pdf", 101, ""), pages("heavy.pdf", 1, strings.Repeat(" ", 22_000_000)))
		reply := turn(t, m, &request)
		notes := []string{"old.pdf application/pdf] (it is left out to make room", "book.pdf application/pdf] (it has 101 pages, and the model takes 100"}
		if wantIn(t, lastBody(server), "heavy.pdf application/pdf] (it is over the limit of 21 MB"); a == messages {
			wantIn(t, lastBody(server), notes...)
		} else {
			wantNotIn(t, lastBody(server), notes...)
		}
		wantNotIn(t, lastBody(server), "not shown: new.pdf")
		want := []eventlog.FilesLeftOut{
			{First: 1, Last: 1, Why: "it is left out to make room for newer ones", ForRoom: true},
			{First: 3, Last: 3, Why: "it has 101 pages, and the model takes 100"},
			{First: 4, Last: 4, Why: "it is over the limit of 21 MB"},
		}
		if a != messages {
			want = want[2:]
		}
		if !slices.Equal(reply.FilesLeftOut, want) {
			t.Errorf("the files left out are %+v", reply.FilesLeftOut)
		}
	})
}

func TestAReplyListsTheFilesThatCouldNotBeSent(t *testing.T) {
	eachAPI(t, func(t *testing.T, a api) {
		server := modelserver.Start(t, thinksAndLooks)
		m, request := a.model(setup{url: server.URL}), hello()
		sound := media("audio/wav", "a.wav", "", "RIFF\x00")
		look(t, m, &request, png, sound, sound, media("", "cut.pdf", "", "%PDF-1.7"), png, media("", "", "https://example.com/a.pdf", ""))
		want := []eventlog.FilesLeftOut{{First: 2, Last: 3, Why: "the API takes no such file"}, {First: 4, Last: 4, Why: "the PDF is cut short"}}
		if a == chat {
			want = append(want, eventlog.FilesLeftOut{First: 6, Last: 6, Why: "the API takes no such file"})
		}
		if got := turn(t, m, &request).FilesLeftOut; !slices.Equal(got, want) {
			t.Errorf("the files left out are %+v", got)
		}
	})
}

// numbered is a request of one message, with images in the shades from 0 up.
func numbered(images int) runtime.Request {
	var blocks []eventlog.Block
	for shade := range images {
		blocks = append(blocks, shaded(1, 1, shade))
	}
	return asking(message(eventlog.RoleUser, blocks...))
}

func TestALowerLimitOnImagesIsLearnedFromARefusal(t *testing.T) {
	for words, c := range map[string]struct{ limit, shown, requests int }{
		"too many images and documents: 30 + 0 > 20":                     {20, 20, 2},
		"At most 1 image(s) may be provided in one request.":             {1, 1, 2},
		"Exceeded maximum number of images (12) allowed in the request.": {12, 12, 2},
		"Image count 30 exceeds limit 4 per request.":                    {4, 4, 2},
		"Too many images.": {10, 7, 3},
		"messages.0.content.2: the image could not be read, and 9 are fine": {0, 0, 1},
	} {
		eachAPI(t, func(t *testing.T, a api) {
			server := modelserver.Start(t, func(r modelserver.Request) modelserver.Answer {
				if len(pngsIn(r.Body)) > c.limit {
					return modelserver.Answer{Status: http.StatusBadRequest, Body: fmt.Sprintf(`{"error":{"message":%q}}`, words)}
				}
				return modelserver.Answer{Reply: saying(text("fine"))}
			})
			m := a.model(setup{url: server.URL})
			if _, err := m.Reply(t.Context(), numbered(30), ignore); (err == nil) != (c.shown > 0) || len(server.Requests()) != c.requests {
				t.Fatalf("%s: got %v after %d requests", words, err, len(server.Requests()))
			}
			if c.shown == 0 {
				return
			}
			turn(t, m, new(numbered(30)))
			if shades := shadesIn(t, lastBody(server), map[string]int{}); len(server.Requests()) != c.requests+1 || len(shades) != c.shown || shades[c.shown-1] != 29 {
				t.Errorf("%s: request %d shows %v", words, len(server.Requests()), shades)
			}
		})
	}
}

func TestAModelThatCannotSeeIsToldOfImagesInWords(t *testing.T) {
	for words, status := range map[string]int{
		"image input is not supported - hint: if this is unexpected, you may need to provide the mmproj": 500,
		"this model does not support image input":                                                        400,
		"Invalid content type. image_url is only supported by certain models.":                           400,
		"messages[2]: unknown variant `image_url`, expected `text`":                                      400,
		"No endpoints found that support image input":                                                    404,
		"smol is not a multimodal model":                                                                 400,
	} {
		eachAPI(t, func(t *testing.T, a api) {
			server := modelserver.Start(t, func(r modelserver.Request) modelserver.Answer {
				if len(pngsIn(r.Body)) > 0 {
					return modelserver.Answer{Status: status, Body: fmt.Sprintf(`{"error":{"message":%q}}`, words)}
				}
				return thinksAndLooks(r)
			})
			m, request := a.model(setup{url: server.URL}), hello()
			for range 3 {
				look(t, m, &request, png, pdf)
			}
			wantIn(t, lastBody(server), "the model takes no images", "JVBERi0x")
			if got := len(server.Requests()); got != 4 {
				t.Errorf("%s: three turns took %d requests", words, got)
			}
		})
	}
}
