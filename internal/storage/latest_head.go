package storage

// LatestHead is a channel that holds only a session's newest head, so that a slow receiver never blocks the sender.
type LatestHead struct {
	heads chan Head // holds the latest one
	seq   uint64
	ended bool
}

// NewLatestHead returns an empty LatestHead.
func NewLatestHead() *LatestHead { return &LatestHead{heads: make(chan Head, 1)} }

// Heads returns the channel for the receiver.
func (w *LatestHead) Heads() <-chan Head { return w.heads }

// Seq returns the highest sequence number offered so far.
func (w *LatestHead) Seq() uint64 { return w.seq }

// Close closes the receiver's channel, if it is still open. It must not overlap other calls.
func (w *LatestHead) Close() {
	if !w.ended {
		w.ended = true
		close(w.heads)
	}
}

// Offer replaces an undelivered head, unless the new one is older. It never blocks, provided that calls do not overlap.
func (w *LatestHead) Offer(head Head) {
	if head.Seq < w.seq || w.ended {
		return
	}
	w.seq = head.Seq
	select {
	case <-w.heads:
	default:
	}
	w.heads <- head
}
