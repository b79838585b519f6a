"""A model of Kueue's admission, for `whatif`. It follows Kueue 0.19, without fair sharing."""
