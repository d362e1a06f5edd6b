package history

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/media"
)

// fitter brings the media of shaped messages within a provider's limits.
type fitter struct {
	limits limits
	*ledger
	// items is how many files are shown.
	items int
	// rewritten counts the files that have been rewritten, and digest identifies the changes made to them, if any.
	rewritten int
	digest    string
}

// fitMedia rewrites the messages in place.
//
// The signature of thinking covers all that was sent before it. So a reply whose thinking was made while the earlier
// media were sent differently is marked as stale, with all before it, since only the oldest thinking may be left out.
func fitMedia(messages []Message, limits limits, files *ledger) *fitter {
	f := &fitter{limits: limits, ledger: files}
	f.choose(messages)
	stale := 0
	for i := range messages {
		for _, b := range messages[i].Content {
			if b.Reasoning != nil && b.Opaque != nil && b.Opaque.MediaDigest != f.digest {
				stale = i + 1
			}
		}
		messages[i].Content = f.rewrite(messages[i].Content)
	}
	for i := range stale {
		messages[i].Stale = true
	}
	return f
}

// choose decides which files to leave out, by going through the requests that the messages have been.
//
// Leaving out an old file changes the start of the request, which loses the prompt cache. So when a request is over a
// limit, the oldest files go until it is within half of the limits, and the start then stays the same for many turns.
// Files that the model has not yet seen go only if they are over the limits by themselves.
func (f *fitter) choose(messages []Message) {
	type file struct {
		*eventlog.Media
		load
	}
	var (
		shown  []file
		total  load
		unseen int // how many at the end of shown came after the latest reply
	)
	dropUntil := func(limit load, keep int) {
		for ; len(shown) > keep && !total.within(limit); shown = shown[1:] {
			total = total.minus(shown[0].load)
			f.leftOut[shown[0].Media] = noRoom
		}
	}
	for i, m := range messages {
		for _, attached := range filesIn(m.Content) {
			weight := f.weigh(attached)
			if why := f.unfit(attached, weight); why != "" {
				f.leftOut[attached] = why
				continue
			}
			shown, total, unseen = append(shown, file{attached, weight}), total.plus(weight), unseen+1
		}
		if i+1 < len(messages) && messages[i+1].Role != eventlog.RoleAssistant {
			continue // no request ended here
		}
		if !total.within(f.limits.load) {
			dropUntil(load{f.limits.items / 2, f.limits.bytes / 2}, unseen)
			dropUntil(f.limits.load, 0)
		}
		unseen = 0
	}
	f.items = total.items
}

func filesIn(content eventlog.Content) (files []*eventlog.Media) {
	for _, b := range content {
		if b.Media != nil {
			files = append(files, b.Media)
		} else if b.Result != nil {
			files = append(files, filesIn(b.Result.Content)...)
		}
	}
	return files
}

// weigh decodes no image, since most of those in a long session are not going to be shown.
func (f *fitter) weigh(file *eventlog.Media) load {
	switch encoded := base64.StdEncoding.EncodedLen; {
	case file.URL != "":
		return load{1, len(file.URL)}
	case file.Type != PDF:
		return load{1, encoded(media.FittedSize(file.Data))}
	case f.limits.countsPages:
		return load{media.Pages(file.Data), encoded(len(file.Data))}
	default:
		return load{1, encoded(len(file.Data))}
	}
}

// unfit says why no request can hold a file, or is empty.
func (f *fitter) unfit(file *eventlog.Media, weight load) string {
	switch {
	case f.limits.noImages && file.Type != PDF:
		return "the model takes no images"
	case weight.items > f.limits.items:
		return fmt.Sprintf("it has %d pages, and the model takes %d", weight.items, f.limits.items)
	case weight.bytes > f.limits.bytes:
		return fmt.Sprintf("it is over the limit of %d MB", base64.StdEncoding.DecodedLen(f.limits.bytes)/megabyte)
	}
	return ""
}

func (f *fitter) rewrite(content eventlog.Content) eventlog.Content {
	var rewritten eventlog.Content
	for _, b := range content {
		switch {
		case b.Media != nil:
			rewritten = append(rewritten, f.show(b.Media)...)
			continue
		case b.Result != nil:
			b.Result.Content = f.rewrite(b.Result.Content)
		}
		rewritten = append(rewritten, b)
	}
	return rewritten
}

// show returns what goes on the wire for a file.
func (f *fitter) show(file *eventlog.Media) eventlog.Content {
	f.rewritten++
	if why, leftOut := f.leftOut[file]; leftOut {
		return f.changed(nil, f.omit(file, why))
	}
	shown := eventlog.Block{Media: file}
	if file.Type == PDF || file.URL != "" {
		return eventlog.Content{shown}
	}
	image, err := media.FitImage(file.Data)
	switch {
	case err != nil:
		return f.changed(nil, f.omit(file, err.Error()))
	case !image.Changed:
		return eventlog.Content{shown}
	}
	file.Type, file.Data = image.Type, image.Data
	if image.From == image.To {
		return f.changed(image.Data, shown)
	}
	// A model that points at a screenshot needs to know the scale.
	note := fmt.Sprintf("[image scaled from %dx%d to %dx%d pixels]", image.From.X, image.From.Y, image.To.X, image.To.Y)
	return f.changed(image.Data, shown, eventlog.Block{Text: note})
}

// changed adds to the digest that the latest file goes as these blocks, with these bytes.
func (f *fitter) changed(data []byte, blocks ...eventlog.Block) eventlog.Content {
	sum := sha256.Sum256(fmt.Appendf(nil, "%s %d %x %s", f.digest, f.rewritten, sha256.Sum256(data), eventlog.Content(blocks).Text()))
	f.digest = fmt.Sprintf("%x", sum[:8])
	return blocks
}
