// Package kept lets a model bring its own store of answers to a replay, as package replaytest's models do.
package kept

import "github.com/agentlog/agentlog/runtime"

// Question is one sample of one request.
type Question struct {
	Request runtime.Request
	Sample  int
	// Free is set if the request is a free run's. Otherwise it is a recorded step's, of which only the calls are judged.
	Free bool
}

// Model is a model that keeps its answers. One that it has kept costs nothing, and counts against no cap. The methods
// are called from several goroutines.
type Model interface {
	runtime.Model
	// Kept returns the answer to a question, if it has one. Otherwise the model is asked, if the caps allow.
	Kept(Question) (reply runtime.Reply, has bool)
	// Keep is given each answer that has been paid for. An error ends the replay.
	Keep(Question, runtime.Reply) error
}
