// Package history rewrites a session's messages and tools into a form that every model API accepts, so that a wire format
// has only to translate them. Start at [Shape].
//
// How a message is rewritten depends on nothing after it, except the results of its own calls. A session's requests
// therefore grow only at the end, which prompt caches and thinking signatures both rely on. The one exception is that
// old images and PDFs are left out, many at a time, when a request would hold more than the provider takes.
package history
