package worktree

import (
	"context"
	"crypto/sha256"
	"fmt"
	"strings"
)

// Status describes the worktree for a role that starts work, and the team's branch for the user.
type Status struct {
	Head string `json:"head,omitzero"`
	// Commits are the latest few, with their subjects.
	Commits []string `json:"commits,omitempty"`
	// Branch is the team's. It and all below are empty while there is no worktree.
	Branch string `json:"branch,omitzero"`
	// Stamp changes when the worktree is made anew, or is lent other files.
	Stamp string `json:"stamp,omitzero"`
	// Lent are the files that hold uncommitted work of the user's, and NotCopied the ignored ones that the worktree lacks.
	Lent      []string `json:"uncommitted,omitempty"`
	NotCopied []string `json:"not_copied,omitempty"`
	// SetUp are the uncommitted files that setting up has made or changed.
	SetUp []string `json:"set_up,omitempty"`
	// Undelivered is set if the branch has commits that the user's lacks. Obstacle is why they cannot be delivered now.
	Undelivered bool   `json:"undelivered,omitzero"`
	Obstacle    string `json:"obstacle,omitzero"`
	// LeftOut are the lent files that the team has changed, and Patch is the file with those changes.
	LeftOut []string `json:"left_out,omitempty"`
	Patch   string   `json:"patch,omitzero"`
	// Unseen are the files whose edits exist only in the worktree, since git does not track them.
	Unseen []string `json:"unseen,omitempty"`
}

// CheckoutStatus describes the user's checkout, for a team that has not [Worktree.Begun]. It changes nothing.
func (w *Worktree) CheckoutStatus(ctx context.Context) (s Status, err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.top == "" {
		return s, nil
	}
	if err := w.idle(); err != nil {
		return s, fmt.Errorf("%w; finish that first", err)
	}
	if s.Head, err = w.resolve(ctx, "HEAD"); err != nil {
		return s, err
	}
	s.Commits, err = w.recent(ctx, s.Head)
	return s, err
}

// Status describes the worktree.
func (w *Worktree) Status(ctx context.Context) (Status, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	base, err := w.base(ctx)
	if err != nil {
		return Status{}, err
	}
	s := Status{
		Head: w.state.Tip, Branch: w.name, Stamp: w.stamp(), Undelivered: base != w.state.Tip,
		Lent: w.names(w.state.Lent.paths()), NotCopied: w.names(w.state.NotCopied), SetUp: w.names(w.state.SetUp),
		Unseen: w.names(w.ignoredEdits(ctx)),
	}
	if len(w.state.LeftOut) > 0 {
		s.LeftOut, s.Patch = w.names(w.state.LeftOut.paths()), w.own(patchFile)
	}
	if s.Undelivered {
		if _, err := w.checkDeliverable(ctx, base); err != nil {
			s.Obstacle = err.Error()
		}
	}
	s.Commits, err = w.recent(ctx, s.Head)
	return s, err
}

// Stamp is as in [Status].
func (w *Worktree) Stamp() string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.stamp()
}

func (w *Worktree) stamp() string {
	return fmt.Sprintf("%.8x", sha256.Sum256(fmt.Append(nil, w.state.ID, w.state.Lent)))
}

func (w *Worktree) recent(ctx context.Context, head string) ([]string, error) {
	if head == "" || head == w.noCommit {
		return nil, nil
	}
	out, err := w.line(ctx, invocation{}, "log", "-n", "10", "--no-show-signature", "--format=%h %s", head, "--")
	return strings.Split(out, "\n"), err
}
