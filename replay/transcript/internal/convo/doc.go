// Package convo holds a conversation while a format's reader builds it, and then turns it into events.
//
// A reader calls [New], adds messages in the order of the file with methods such as [Conversation.AddMessage], and
// returns the conversation. Those methods match each result with its call, and separate the client's text from the
// user's. [Conversation.Events] then passes the steps to the writer of package observed.
//
// A file of API requests repeats the history in each one. [Chainer] joins such requests into conversations.
package convo
