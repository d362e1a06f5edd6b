//go:build unix

package main_test

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/creack/pty"
)

// atTerminal starts a command on a terminal of its own.
func (u *user) atTerminal(args ...string) (cmd *exec.Cmd, keyboard *os.File, shown *output) {
	cmd, shown = u.command(args...), new(output)
	keyboard = must(pty.Start(cmd))
	u.Cleanup(func() { check(keyboard.Close()) })
	go io.Copy(shown, keyboard) //nolint:errcheck // it ends with an error when the terminal closes
	return cmd, keyboard, shown
}

func TestEveryCommandShowsWhatTheUserSaidWhileACallWaited(t *testing.T) {
	u := newUser(t)
	u.run(4, u.scripted(executes("echo ran >> marks"), say("Done."))...)
	u.run(0, "send", "s", "Do not\x1b[2J run it").says(`Do not\x1b[2J run it`)
	u.run(0, "send", "s", "Thanks").says("Do not", "Thanks")
	u.run(4, "resume", "s").complains("has not heard it", "Do not", "Thanks")
	u.run(0, "show", "s").says("has not heard it")
	for _, command := range [][]string{{"show", "s"}, {"list"}} {
		u.run(0, append(command, "--json")...).says(`"unheard"`, `Do not\u001b[2J run it`)
	}
	u.run(2, "approve", "s", "--seen", "0").complains("Do not", "is not approved")

	cmd, keyboard, shown := u.atTerminal("approve", "s")
	shown.await(t, "all the same?")
	must(keyboard.WriteString("\n"))
	if cmd.Wait() == nil || !strings.Contains(shown.String(), "Thanks") {
		t.Errorf("with no yes, it showed\n%s", shown)
	}
	u.stands(0, "waiting shell approval", "show", "s")

	u.run(0, "approve", "s", "--json").complains("Do not").says(`"unheard"`, "Thanks")
	u.run(0, "resume", "s")
	u.replaysExactly()
}

func TestApproveAtATerminalTakesAYesOnlyForWhatItHasShown(t *testing.T) {
	u := newUser(t)
	u.run(4, u.scripted(executes("echo ran >> marks"), say("Done."))...)
	u.run(0, "send", "s", "Hurry")
	for _, meanwhile := range []string{"No, stop", ""} {
		cmd, keyboard, shown := u.atTerminal("approve", "s")
		shown.await(t, "all the same?")
		if meanwhile != "" {
			u.run(0, "send", "s", meanwhile)
		}
		must(keyboard.WriteString("y\n"))
		if approved := cmd.Wait() == nil; approved != (meanwhile == "") {
			t.Errorf("with %q sent meanwhile, it showed\n%s", meanwhile, shown)
		}
	}
	u.stands(0, "running", "show", "s")
}

func TestThePromptAsksAgainWhenTheUserSpeaks(t *testing.T) {
	u := newUser(t)
	run, _ := u.withHelper("", executes("echo ran >> marks"), say("Not marked."))
	cmd, keyboard, shown := u.atTerminal(run...)
	shown.await(t, "Run shell?")
	must(keyboard.WriteString("y")) // It was meant for the question as it stood.
	u.run(0, "send", "s", "Do not run it")
	until(t, "the question again", func() bool {
		_, after, _ := strings.Cut(shown.String(), "Do not run it")
		return strings.Contains(after, "Run shell?")
	})
	must(keyboard.WriteString("\n"))
	shown.await(t, "none of the answers")
	must(keyboard.WriteString("n\n"))
	check(cmd.Wait())
	if _, err := os.Stat(u.path("marks")); err == nil {
		t.Errorf("the command ran after\n%s", shown)
	}
}

func TestAChildsCallShowsWhatTheUserSaidToTheRoot(t *testing.T) {
	u := newUser(t)
	run, _ := u.withHelper("", executes("echo ran >> marks"), say("Marked."))
	u.run(4, run...)
	ids := []string{"s", decode[shownTree](u.run(0, "show", "s", "--json")).Children[0]}
	s := u.site()
	pages := []string{"/waiting", "/api/sessions?q=" + ids[1]}
	for _, id := range ids {
		pages = append(pages, "/sessions/"+id, "/api/sessions/"+id)
	}
	for _, page := range pages { // The server now keeps what it has read.
		s.fetch(http.StatusOK, "GET "+page, "")
	}

	const message = "Leave no mark"
	u.run(0, "send", "s", message)
	for _, page := range pages {
		if text, _ := s.fetch(http.StatusOK, "GET "+page, ""); !strings.Contains(text, "<blockquote>"+message) && !strings.Contains(text, `"unheard"`) {
			t.Errorf("%s does not show the message", page)
		}
	}
	type waiting struct {
		Pending []struct {
			Call    string `json:"call"`
			Unheard []struct {
				Seq uint64 `json:"seq"`
			} `json:"unheard"`
		} `json:"pending"`
	}
	var approve string
	var seq uint64
	for _, id := range ids {
		u.run(0, "show", id).says("has not heard it", message)
		u.run(2, "approve", id, "--seen", "0").complains(message)
		held := decode[waiting](u.run(0, "show", id, "--json")).Pending[0]
		approve, seq = "POST /api/sessions/"+id+"/calls/"+held.Call+"/approve", held.Unheard[0].Seq
		if text, _ := s.fetch(http.StatusConflict, approve, fmt.Sprintf(`{"seen": %d}`, seq-1)); !strings.Contains(text, "new_message") {
			t.Errorf("the answer is %s", text)
		}
	}
	u.run(0, "verify")
	s.fetch(http.StatusOK, approve, fmt.Sprintf(`{"seen": %d}`, seq))
	s.stop()
	u.run(0, "resume", "s")
	if u.read("marks") != "ran\n" {
		t.Error("the approved command did not run once")
	}
	u.replaysExactly()
}

func TestInABrowserAMessageThatComesBeforeTheClickIsShownFirst(t *testing.T) {
	chromium(t)
	const message = `Do not <b id="made">run</b> it`
	u := newUser(t)
	u.run(4, u.scripted(executes("echo ran >> marks"), say("Done."))...)
	s := u.site()
	b := newBrowser(t, s.URL)
	b.do(chromedp.Navigate(s.URL + "/waiting#token=" + s.Token))
	b.click(".question summary")
	b.fill("[name=args]", `{"command": "echo edited >> marks"}`)
	// The page gets no updates until it has sent its approval.
	evaluate[bool](b, `{
		const real = fetch;
		window.fetch = (url, options) => options.method ? (window.fetch = real)(url, options) : Promise.reject(new Error("held back"));
		true
	}`)
	b.sees("body.offline", "")
	u.run(0, "send", "s", message)
	b.answer(".question details button")
	b.sees("#toast", "the user has said more")
	b.sees(".question blockquote", message)
	u.stands(0, "waiting shell approval", "show", "s")
	b.answer(".question details button")
	b.sees("main", "Nothing waits.")
	s.stop()
	if u.run(0, "resume", "s"); u.read("marks") != "edited\n" {
		t.Errorf("the marks are %q", u.read("marks"))
	}
}
