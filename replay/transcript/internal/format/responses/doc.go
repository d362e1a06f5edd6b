// Package responses reads the requests and responses of OpenAI's Responses API, bare lists of its items, and the
// rollouts of NeMo Gym. Package chatmsg decodes the items themselves.
package responses
