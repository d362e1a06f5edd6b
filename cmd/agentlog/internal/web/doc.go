// Package web serves the pages of agentlog serve, and renders the reports that --html writes.
//
// Start with site.go, which lists the routes. Each page has a file here and a template under templates/. Pages are
// rendered on the server by html/template, so a session's text never becomes markup. page.js fetches pages, keeps
// what a person has typed, and sends a person's actions to the API of package control.
//
// The token is not kept in a cookie, since a browser would send that to every other port of the host.
package web
