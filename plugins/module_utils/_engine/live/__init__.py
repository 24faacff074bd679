"""What a job does in a real cluster: its session, and the executor that carries out its moves."""
