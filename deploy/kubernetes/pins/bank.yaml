# These two pins match no key. Replace them with what `pingate pins hash` prints for your partner's CAs.
hosts:
  api.bank.example:
    pins:
      ca:
        - sha256/AdT0/NNT0HROlgUTb48AfMLWB90Tb4wW6uEZM+Bc7oI=
        - sha256/609TD/f3l/3pXp9bIngJiYl1/r+evX//n+1UQv6d4o8=
