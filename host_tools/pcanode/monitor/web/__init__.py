"""The live page.

server, app                 the threads; the addresses, and who may use them
desk                        where those threads meet the receiver's
states, series, history     the answers: how each node is, its charts, its episodes
points                      envelopes as the points of a chart
logbook, envelopes          what the receiver notes down for all that
page/                       what runs in the browser
"""
