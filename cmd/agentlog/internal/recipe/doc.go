// Package recipe reads the agent file, and builds the agent that it describes.
//
// Start with [Recipe], which has the file's keys. A Recipe comes from a file ([Load]), from flags (package launch), or
// from what a session has recorded ([Recorded]). [Recipe.Build] turns it into an agent with its models, tools and
// policy.
//
// A session records its Recipe, so that resume needs no flags. A log may come from anyone, so the record is signed.
// record.go has the rules for when it is trusted.
package recipe
