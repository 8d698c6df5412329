package api

var SharedClient = sharedClient
