// Package project finds the default log. Each project has one in the user's state folder, out of reach of whatever is
// done to the project's own files. Start with [Find].
package project
