{format: 1, name: robot, start: 0.0, time: 5.0, axis: x, kind: push, since: 2.0, detail: 'The robot moves
    in a way that its commands do not explain: a push, a slip, or another source of commands. Nothing
    is learned from it.'}
