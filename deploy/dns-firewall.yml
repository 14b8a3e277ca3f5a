# The VPC's resolver would ask the internet about any name, and a name can carry data. This leaves it only the bucket's.
Resources:
  BucketName:
    Type: AWS::Route53Resolver::FirewallDomainList
    Properties: {Domains: [!GetAtt Bucket.RegionalDomainName]}

  EveryName:
    Type: AWS::Route53Resolver::FirewallDomainList
    Properties: {Domains: ["*"]}

  DnsRules:
    Type: AWS::Route53Resolver::FirewallRuleGroup
    Properties:
      FirewallRules:
        - Priority: 100
          Action: ALLOW
          FirewallDomainListId: !Ref BucketName
          FirewallDomainRedirectionAction: TRUST_REDIRECTION_DOMAIN # The bucket's name is an alias.
        - {Priority: 200, Action: BLOCK, BlockResponse: NXDOMAIN, FirewallDomainListId: !Ref EveryName}

  DnsFirewall:
    Type: AWS::Route53Resolver::FirewallRuleGroupAssociation
    Properties: {VpcId: !Ref Vpc, FirewallRuleGroupId: !Ref DnsRules, Priority: 101}

extensions:
  WorkLambdaFunction:
    DependsOn: [DnsFirewall]
