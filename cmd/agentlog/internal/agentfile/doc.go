// Package agentfile reads the agent file, and builds the agent that it describes.
//
// Start with [Config], which has the file's keys. A Config comes from a file ([Load]), from flags (package launch), or
// from what a session has recorded ([Recorded]). [Config.Build] turns it into an agent with its models, tools and
// policy.
//
// A session records its Config, so that resume needs no flags. A log may come from anyone, so the record is signed.
// record.go has the rules for when it is trusted.
package agentfile
