// Package subscribe streams sessions to their subscribers: events from the log, merged with the deltas of the replies
// that are being written. Those of other processes come through the log, as package livetext describes.
//
// A model call writes its deltas to the [Hub] through a [Writer]. [Hub.Follow] runs one subscription, which puts each
// delta in its place among the events.
package subscribe
