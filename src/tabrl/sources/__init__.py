"""Tables, simulators, Gymnasium and replayed logs. Each checks its input and hands over a `Task`."""
