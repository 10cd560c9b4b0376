"""What every layer uses: paths, settings, errors, words, SQL access and atomic writes."""
