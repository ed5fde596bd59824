"""The command line's way to the service: a Unix socket that only the service's group may open.

A connection carries one request at a time: a line `ACTION JSON`, answered by any lines of progress and then
one response, each a line of JSON.
"""
