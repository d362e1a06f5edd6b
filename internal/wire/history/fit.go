package history

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/media"
)

// mediaFitter brings the media of shaped messages within a provider's limits.
type mediaFitter struct {
	limits Limits
	*attachments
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
func fitMedia(messages []Message, limits Limits, files *attachments) *mediaFitter {
	f := &mediaFitter{limits: limits, attachments: files}
	f.chooseLeftOut(messages)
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

// chooseLeftOut decides which files to leave out. It walks through the earlier requests of the session, which are
// prefixes of this one, so that it makes the same choices that were made for them.
//
// Leaving out an old file changes the start of the request, which loses the prompt cache. So when a request is over a
// limit, the oldest files go until it is within half of the limits, and the start then stays the same for many turns.
// Files that the model has not yet seen go only if they are over the limits by themselves.
func (f *mediaFitter) chooseLeftOut(messages []Message) {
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
			weight := f.loadOf(attached)
			if why := f.whyUnsendable(attached, weight); why != "" {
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

// loadOf returns how much a file counts against the limits. It decodes no image, because most images of a long session
// will not be sent.
func (f *mediaFitter) loadOf(file *eventlog.Media) load {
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

// whyUnsendable says why no request can hold a file. It returns "" if one can.
func (f *mediaFitter) whyUnsendable(file *eventlog.Media, weight load) string {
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

func (f *mediaFitter) rewrite(content eventlog.Content) eventlog.Content {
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
func (f *mediaFitter) show(file *eventlog.Media) eventlog.Content {
	f.rewritten++
	if why, leftOut := f.leftOut[file]; leftOut {
		return f.recordChange(nil, f.omit(file, why))
	}
	shown := eventlog.Block{Media: file}
	if file.Type == PDF || file.URL != "" {
		return eventlog.Content{shown}
	}
	image, err := media.FitImage(file.Data)
	switch {
	case err != nil:
		return f.recordChange(nil, f.omit(file, err.Error()))
	case !image.Changed:
		return eventlog.Content{shown}
	}
	file.Type, file.Data = image.Type, image.Data
	if image.From == image.To {
		return f.recordChange(image.Data, shown)
	}
	// A model that points at a screenshot needs to know the scale.
	note := fmt.Sprintf("[image scaled from %dx%d to %dx%d pixels]", image.From.X, image.From.Y, image.To.X, image.To.Y)
	return f.recordChange(image.Data, shown, eventlog.Block{Text: note})
}

// recordChange adds to the digest that the current file is sent as these blocks with these bytes, and returns the
// blocks.
func (f *mediaFitter) recordChange(data []byte, blocks ...eventlog.Block) eventlog.Content {
	sum := sha256.Sum256(fmt.Appendf(nil, "%s %d %x %s", f.digest, f.rewritten, sha256.Sum256(data), eventlog.Content(blocks).Text()))
	f.digest = fmt.Sprintf("%x", sum[:8])
	return blocks
}
