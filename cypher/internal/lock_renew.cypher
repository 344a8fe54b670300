// Renews the lease on the turn, by the server's clock. $holder: a random name. $lease: milliseconds.
CALL tx.setMetaData({graphrec: $holder, until: datetime.realtime().epochMillis + $lease})
RETURN true AS renewed
