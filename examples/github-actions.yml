# Deploys each push to main with the job's own token, so the repository stores no key. docs/people.md has the grant that
# it needs. Copy this file to .github/workflows, and ci-deploy.sh to the repository's root.
name: Deploy
on:
  push:
    branches: [main]
permissions:
  contents: read
  id-token: write
jobs:
  deploy:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      # Build and push the image here.
      - run: ./ci-deploy.sh "$CLUSTER" "$NAMESPACE" web "$IMAGE" 8080
        env:
          FAIRLEAD_URL: https://fairlead.example.com
          CLUSTER: production
          NAMESPACE: shop
          IMAGE: registry.example.com/shop/web:${{ github.sha }}
          IDEMPOTENCY_KEY: ${{ github.run_id }}-${{ github.run_attempt }}
