"""What every layer needs: types, errors, argument checks, progress and safe writing."""
