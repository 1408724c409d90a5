"""Scripts that regenerate the pretrained files in `src/topiclink`. The Makefile has a target for each."""
