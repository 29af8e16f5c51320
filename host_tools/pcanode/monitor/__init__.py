"""Many nodes and one receiver. Each line may import only from those above it.

store                    the database, and the times of what it holds
judging                  from stored frames to each sensor's verdict
receiver                 from frames to rows, news and each node's summary
tutoring                 gives nodes their models, and keeps those current
inlets                   where frames come from
outlets                  the terminal and Home Assistant
export, acks, ...        what the commands and the page do
web                      the live page
loop, demo               what `monitor` and `demo --page` run
"""
