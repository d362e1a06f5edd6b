package screen

import (
	"io"
	"os"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"
)

// IsTerminal reports whether a person is likely to be reading w as it is written.
func IsTerminal(w io.Writer) bool {
	f, ok := w.(*os.File)
	return ok && term.IsTerminal(int(f.Fd()))
}

// JSONWriter escapes the characters of JSON text that a terminal would act on. Each write must hold whole characters.
type JSONWriter struct{ To io.Writer }

func (w JSONWriter) Write(text []byte) (int, error) {
	if _, err := w.To.Write(escapeJSON(text)); err != nil {
		return 0, err
	}
	return len(text), nil
}

// PrintJSON writes one JSON document.
func PrintJSON[T any](w io.Writer, document T) error {
	return PrintJSONLine(w, document, jsontext.WithIndent("  "))
}

// PrintJSONLine writes one JSON document on one line, unless an option says otherwise.
func PrintJSONLine[T any](w io.Writer, document T, options ...json.Options) error {
	// An encoder writes as it goes, and ends with a newline.
	encoder := jsontext.NewEncoder(JSONWriter{w}, append(options, jsontext.AllowInvalidUTF8(true))...)
	return json.MarshalEncode(encoder, document, json.Deterministic(true))
}

// longWork is how long work must take before a progress bar appears.
const longWork = 400 * time.Millisecond

// Progress returns two functions: update reports the fraction that is done, and finish clears the bar away. Nothing is
// shown unless w is a terminal.
func Progress(w io.Writer, doing string) (update func(done float64), finish func()) {
	const steps = 1000
	var bar *progressbar.ProgressBar
	started, visible := time.Now(), IsTerminal(w)
	update = func(done float64) {
		if bar == nil && visible && done > 0 && time.Since(started) > longWork {
			bar = progressbar.NewOptions(steps, progressbar.OptionSetWriter(w), progressbar.OptionSetDescription(doing),
				progressbar.OptionThrottle(50*time.Millisecond), progressbar.OptionClearOnFinish(), progressbar.OptionSetPredictTime(false),
				progressbar.OptionSetElapsedTime(false))
		}
		if bar != nil {
			_ = bar.Set(min(int(done*steps), steps-1)) // A bar that cannot be drawn is no reason to stop.
		}
	}
	return update, func() {
		if bar != nil {
			_ = bar.Finish()
		}
	}
}
