#!/bin/sh
# Stands in for `az account get-access-token`, which new releases run when they find no cloud's metadata.
echo '{"accessToken": "stand-in", "expiresOn": "2099-01-01 00:00:00.000000", "expires_on": 4070908800}'
