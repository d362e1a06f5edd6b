package eventlog

// A guarded session is one that another program drives, and whose calls a hook judges as they come. The hook learns of
// one call at a time, and the program's transcript may be behind it. So a reply is stored in parts.

// ReplyExtended adds to a committed reply of a guarded session what has become known of it since.
type ReplyExtended struct {
	decision
	// More names the reply by its Request. Its Content follows the reply's own, and its other fields count if they are
	// set. It can have calls only while the reply's turn is under way.
	More ModelReplied `json:"more"`
	// Calls has an id for each call in More.
	Calls []string `json:"calls,omitempty"`
	// Replaces is the model, usage and cost that were counted for the reply before. It is set if More has usage.
	Replaces *ModelReplied `json:"replaces,omitempty"`
	// Folder is set if the working folder has changed since the reply's earlier calls.
	Folder *Folder `json:"folder,omitempty"`
}

// TranscriptRead says how far the hook has read a guarded session's transcript, so that the next one goes on from there.
type TranscriptRead struct {
	input
	// Progress is the hook's own record. Nothing else reads it.
	Progress string `json:"progress"`
}

func (*ReplyExtended) Kind() string  { return "reply_extended" }
func (*TranscriptRead) Kind() string { return "transcript_read" }
