# Frankie's Slack app. Replace https://frankie.example.com, twice, with the address that GitHub's webhook uses.
display_information:
  name: Frankie
  description: Builds the spec in a pull request
features:
  app_home:
    messages_tab_enabled: true
    messages_tab_read_only_enabled: true
  bot_user:
    display_name: Frankie
  slash_commands:
    - command: /frankie
      url: https://frankie.example.com/slack
      description: Build the spec in a pull request
      usage_hint: PR-URL [--force]
      should_escape: false
    - command: /frankie_cancel
      url: https://frankie.example.com/slack
      description: Stop work on a pull request
      usage_hint: PR-URL
      should_escape: false
oauth_config:
  scopes:
    bot:
      - commands
      - chat:write
      - im:write
      - im:history
settings:
  socket_mode_enabled: false
  token_rotation_enabled: false
