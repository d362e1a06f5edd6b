package eventlog

// Sent is a request as another program sent it to a model API. It holds only what differs from the session's previous
// request.
type Sent struct {
	// API is set in a session's first request, and whenever it changes.
	API  string         `json:"api,omitempty"`
	Body []MemberChange `json:"body,omitempty"`
}

// Received is a response as another program got it from a model API.
type Received struct {
	// Status is that of HTTP, or zero if the server never answered.
	Status int `json:"status,omitempty"`
	// Broken says why the program did not get the whole response.
	Broken string `json:"broken,omitempty"`
	// Body is how a reply, or the part of it that came, differs from the session's previous one. Any other response,
	// such as an error, is in Text.
	Body []MemberChange `json:"body,omitempty"`
	Text string         `json:"text,omitempty"`
}

// MemberChange gives a member of a JSON object a new value. With no Pieces and no List, it removes the member.
type MemberChange struct {
	Name string `json:"name"`
	// List is set if the value is an array, whose elements are the Pieces. Otherwise the one piece is the value.
	List   bool        `json:"list,omitempty"`
	Pieces []JSONPiece `json:"pieces,omitempty"`
}

// JSONPiece is either one new value, or some elements that the member had before.
type JSONPiece struct {
	Value []Fragment `json:"value,omitempty"`
	// Like is set if the value has the JSON of an earlier one, and differs only in its strings. Its fragments then have
	// no JSON, and its last is left out. It counts the session's values that are like no other, from 1.
	Like int   `json:"like,omitempty"`
	Keep *Span `json:"keep,omitempty"`
}

// Fragment is a stretch of JSON text, followed by a string unless it is a value's last. The longer strings are kept
// apart in this way so that each is stored once.
type Fragment struct {
	JSON string `json:"json,omitempty"`
	Text string `json:"text,omitempty"`
	// Again stands for the Text of an earlier fragment. It counts the session's texts from 1. Those are the texts of its
	// fragments, and the prompt and then each tool's description in every [Setup], whether or not they are empty.
	Again int `json:"again,omitempty"`
	// Opaque is set if Text is a provider's own state, such as a signature or encrypted reasoning.
	Opaque bool `json:"opaque,omitempty"`
}

// HistoryEdited says that another program has sent a history that is not its previous one with more at the end. It may
// have compacted, trimmed or rewound that, or brought messages that were never observed.
type HistoryEdited struct {
	decision
	// Pieces are the whole of the new history, in order.
	Pieces []HistoryPiece `json:"pieces,omitempty"`
	// Dropped counts the messages that are gone.
	Dropped int `json:"dropped,omitempty"`
}

// HistoryPiece is either one new message, or some messages of the history before the edit.
type HistoryPiece struct {
	Message *Message `json:"message,omitempty"`
	// Typed is set if the message is the user's own.
	Typed bool  `json:"typed,omitempty"`
	Keep  *Span `json:"keep,omitempty"`
}

func (*HistoryEdited) Kind() string { return "history_edited" }
