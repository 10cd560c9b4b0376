# `rollscope run` puts this before any other profile, which may then set the cores itself.
cores: all
